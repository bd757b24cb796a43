package logs

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"strings"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/text"
)

// Command is the argument that makes the caulk binary answer one query, in a sandbox.
const Command = "__query"

// These bound an agent's query.
const (
	MostRows      = 100
	mostCellRunes = 600
	maxQueryBytes = 16 << 10
)

// Table is the answer to a query.
type Table struct {
	Columns []string   `json:"columns"`
	Rows    [][]string `json:"rows"`
	// Cut means that there are more rows.
	Cut bool `json:"cut"`
}

// Query runs one SELECT.
func (x Index) Query(ctx context.Context, query string, most int) (Table, error) {
	if query = strings.TrimRight(query, "; \t\r\n"); strings.ContainsAny(query, ";\x00") || len(query) > maxQueryBytes {
		return Table{}, fault.Input("a query is one SELECT of up to 16 KiB; write a semicolon within it as char(59)")
	}
	rows, err := x.db.QueryContext(ctx, "SELECT * FROM (\n"+query+"\n)") //nolint:gosec // that leaves it no other kind of statement
	if err != nil {
		return Table{}, fault.Input("%w; a query is one SELECT in SQLite's words, from the table lines", err)
	}
	defer rows.Close()
	t := Table{Rows: [][]string{}}
	if t.Columns, err = rows.Columns(); err != nil {
		return t, err
	}
	values, fields := make([]sql.NullString, len(t.Columns)), make([]any, len(t.Columns))
	for i := range values {
		fields[i] = &values[i]
	}
	for err == nil && rows.Next() {
		if t.Cut = len(t.Rows) == most; t.Cut {
			break
		}
		row := make([]string, len(values))
		err = rows.Scan(fields...)
		for i, value := range values {
			row[i] = value.String
		}
		t.Rows = append(t.Rows, row)
	}
	if err == nil {
		err = rows.Err()
	}
	if err != nil {
		return t, fault.Input("%w; correct the query", err)
	}
	return t, nil
}

// Main answers the query on in, about the index that args name.
func Main(ctx context.Context, args []string, in io.Reader, out io.Writer) int {
	var t Table
	query, _ := io.ReadAll(io.LimitReader(in, maxQueryBytes+1))
	x, err := Open(ctx, strings.Join(args, ""))
	if err == nil {
		t, err = x.Query(ctx, string(query), MostRows)
	}
	if err != nil {
		fmt.Fprintln(out, err)
		return 1
	}
	for _, row := range append([][]string{t.Columns}, t.Rows...) {
		for i, cell := range row {
			row[i] = text.Line(text.Shorten(cell, mostCellRunes))
		}
		fmt.Fprintln(out, strings.Join(row, "\t"))
	}
	if t.Cut {
		fmt.Fprintf(out, "(only the first %d rows)\n", MostRows)
	}
	return 0
}
