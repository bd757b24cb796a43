// Package urgency says which findings to fix first.
package urgency

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/finding"
	"github.com/caulk-project/caulk/internal/text"
)

const maxFileBytes = 256 << 20

// Threats say what is exploited, by CVE. The zero Threats know nothing.
type Threats struct {
	exploited map[string]bool
	chance    map[string]float64
}

// Of rates a finding; higher is more urgent. What is known to be exploited comes first. The rest goes by
// severity, a step up if the code is called, another for an EPSS of 10% or more, two down if it is never called.
func (t Threats) Of(f finding.Finding) int64 {
	const step, likely, exploitedSteps = 1_000_000, 0.1, 10
	steps, chance := int64(cmp.Or(f.Severity, finding.Medium))+2, 0.0
	for _, name := range f.Names() {
		chance = max(chance, t.chance[name])
	}
	if slices.ContainsFunc(f.Names(), func(name string) bool { return t.exploited[name] }) {
		steps += exploitedSteps
	}
	if chance >= likely {
		steps++
	}
	if f.Reachability == finding.Called {
		steps++
	} else if f.Reachability.Unreachable() {
		steps -= 2
	}
	return steps*step + int64(chance*(step-1))
}

// Read takes CISA's catalogue as JSON or CSV, and FIRST's scores as CSV. Either may be gzipped, or "".
func Read(kev, epss string) (Threats, error) {
	t := Threats{map[string]bool{}, map[string]float64{}}
	for _, file := range []struct {
		setting, name string
		parse         func([]byte) error
	}{{"fleet.kev", kev, t.parseKEV}, {"fleet.epss", epss, t.parseEPSS}} {
		if file.name == "" {
			continue
		}
		data, err := readFile(file.name)
		if err == nil {
			err = file.parse(data)
		}
		if err != nil {
			return t, fault.Input("%s: %s: %w; download it again", file.setting, file.name, err)
		}
	}
	return t, nil
}

func readFile(name string) ([]byte, error) {
	data, err := config.ReadFile(name, maxFileBytes)
	if unpacked, notPacked := gzip.NewReader(bytes.NewReader(data)); notPacked == nil {
		data, err = config.ReadAll(unpacked, name, maxFileBytes)
	}
	return bytes.TrimSpace(text.DecodeLines(data)), err
}

func (t Threats) parseKEV(data []byte) error {
	if !bytes.HasPrefix(data, []byte("{")) {
		return eachRow(data, []string{"cveid"}, func(cells []string) error { return record(t.exploited, cells[0], true) })
	}
	var catalogue struct{ Vulnerabilities []struct{ CveID string } }
	if err := json.Unmarshal(data, &catalogue); err != nil {
		return err
	} else if catalogue.Vulnerabilities == nil {
		return errors.New("it has no list of vulnerabilities")
	}
	for _, entry := range catalogue.Vulnerabilities {
		if err := record(t.exploited, entry.CveID, true); err != nil {
			return err
		}
	}
	return nil
}

func (t Threats) parseEPSS(data []byte) error {
	return eachRow(data, []string{"cve", "epss"}, func(cells []string) error {
		chance, err := strconv.ParseFloat(cells[1], 64)
		if err != nil || !(chance >= 0 && chance <= 1) {
			return fmt.Errorf("%.20q is not a number from 0 to 1", cells[1])
		}
		return record(t.chance, cells[0], chance)
	})
}

// advisoryID is wider than CVEs, since a team may add its own rows.
var advisoryID = text.Pattern(`^[A-Z]+-[A-Z0-9:._-]+$`)

// record refuses a garbled ID, which would match no finding and so lower its urgency unseen.
func record[V any](byID map[string]V, id string, value V) error {
	upper := strings.ToUpper(strings.TrimSpace(id))
	if !advisoryID().MatchString(upper) {
		return fmt.Errorf("%.30q is not an advisory's ID", id)
	}
	byID[upper] = value
	return nil
}

// separator is what stands beside a column's heading; spreadsheets also save with semicolons and tabs.
func separator(data []byte, column string) rune {
	beside := regexp.MustCompile(`(?i)([,;\t])[" ]*` + column + `\b|\b` + column + `[" ]*([,;\t])`)
	if found := beside.FindSubmatch(data); found != nil {
		return rune(slices.Concat(found[1], found[2])[0])
	}
	return ','
}

// eachRow gives the cells of some columns, from below the first row that names them all.
func eachRow(data []byte, columns []string, take func(cells []string) error) error {
	reader := csv.NewReader(bytes.NewReader(data))
	reader.FieldsPerRecord, reader.LazyQuotes, reader.ReuseRecord = -1, true, true
	reader.Comma = separator(data, columns[0])
	positions, cells := []int{-1}, make([]string, len(columns))
	for {
		row, err := reader.Read()
		switch hasHeading := slices.Min(positions) >= 0; {
		case errors.Is(err, io.EOF) && !hasHeading:
			return fmt.Errorf("no row names the columns %s", strings.Join(columns, " and "))
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case !hasHeading:
			positions = nil
			for _, column := range columns {
				positions = append(positions, slices.IndexFunc(row, func(cell string) bool { return strings.EqualFold(strings.TrimSpace(cell), column) }))
			}
		case strings.TrimSpace(strings.Join(row, "")) != "":
			for i, at := range positions {
				if cells[i] = ""; at < len(row) {
					cells[i] = strings.TrimSpace(row[at])
				}
			}
			if err := take(cells); err != nil {
				line, _ := reader.FieldPos(0)
				return fmt.Errorf("line %d: %w", line, err)
			}
		}
	}
}
