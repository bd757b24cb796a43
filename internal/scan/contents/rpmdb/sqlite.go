package rpmdb

import "encoding/binary"

const (
	interiorPage = 5
	leafPage     = 13
	maxTreeDepth = 20
)

// sqlite walks tables as "Database File Format" in SQLite's documentation describes them.
type sqlite struct {
	*database
	pageBytes, usable int64
}

func (d *database) readSQLite(start []byte) error {
	s := sqlite{database: d, pageBytes: int64(binary.BigEndian.Uint16(start[16:]))}
	if s.pageBytes == 1 {
		s.pageBytes = 1 << 16
	}
	if s.usable = s.pageBytes - int64(start[20]); s.usable < 480 {
		return errDamaged
	}
	var root int64
	err := s.walk(1, 0, func(columns [][]byte) error { // type, name, table, root page
		if len(columns) > 3 && string(columns[0]) == "table" && string(columns[1]) == "Packages" {
			for _, b := range columns[3] {
				root = root<<8 | int64(b)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.walk(root, 0, func(columns [][]byte) error { // number, header
		if len(columns) < 2 {
			return errDamaged
		}
		return d.header(columns[1])
	})
}

func (s sqlite) page(number int64) ([]byte, error) { return s.read((number-1)*s.pageBytes, s.usable) }

func (s sqlite) walk(number int64, depth int, row func([][]byte) error) error {
	page, err := s.page(number)
	if err != nil || depth > maxTreeDepth {
		return errDamaged
	}
	header := page
	if number == 1 {
		header = page[100:]
	}
	kind, cells, pointers := header[0], int(binary.BigEndian.Uint16(header[3:])), header[8:]
	if kind == interiorPage {
		pointers = header[12:]
	}
	if kind != interiorPage && kind != leafPage || 2*cells > len(pointers) {
		return errDamaged
	}
	for i := 0; i < cells && err == nil; i++ {
		switch at := int(binary.BigEndian.Uint16(pointers[2*i:])); {
		case at+4 > len(page):
			return errDamaged
		case kind == interiorPage:
			err = s.walk(int64(binary.BigEndian.Uint32(page[at:])), depth+1, row)
		default:
			err = s.readCell(page[at:], row)
		}
	}
	if err == nil && kind == interiorPage {
		return s.walk(int64(binary.BigEndian.Uint32(header[8:])), depth+1, row)
	}
	return err
}

func (s sqlite) readCell(cell []byte, row func([][]byte) error) error {
	size, cell := varint(cell)
	_, cell = varint(cell) // the row's number
	local := size
	if most, least := s.usable-35, (s.usable-12)*32/255-23; size > most {
		if local = least + (size-least)%(s.usable-4); local > most {
			local = least
		}
	}
	if size > maxHeaderBytes || s.spend(local) != nil || local > int64(len(cell)) {
		return errDamaged
	}
	payload, link := cell[:local:local], cell[local:]
	for int64(len(payload)) < size {
		if len(link) < 4 {
			return errDamaged
		}
		var err error
		if link, err = s.page(int64(binary.BigEndian.Uint32(link))); err != nil {
			return err
		}
		payload = append(payload, link[4:]...)
	}
	columns, ok := splitRecord(payload[:size])
	if !ok {
		return errDamaged
	}
	return row(columns)
}

// splitRecord returns the first columns, which are all that is needed.
func splitRecord(record []byte) (columns [][]byte, ok bool) {
	const wanted = 4
	headerBytes, rest := varint(record)
	skipped := int64(len(record) - len(rest))
	if headerBytes < skipped || headerBytes > int64(len(record)) {
		return nil, false
	}
	for types, values := record[skipped:headerBytes], record[headerBytes:]; len(types) > 0 && len(columns) < wanted; {
		var kind int64
		kind, types = varint(types)
		size := (kind - 12) / 2
		if kind < 12 {
			size = []int64{0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0}[kind]
		}
		if size > int64(len(values)) {
			return nil, false
		}
		columns, values = append(columns, values[:size]), values[size:]
	}
	return columns, true
}

// varint reads a number that is never negative. One of nine bytes is too large to matter, and loses bits.
func varint(data []byte) (value int64, rest []byte) {
	for i, b := range data {
		if value = value<<7 | int64(b&0x7f); b < 0x80 || i == 8 {
			return value, data[i+1:]
		}
	}
	return value, nil
}
