// Package text reads files as people save them, and keeps outside text inert
// in terminals and Markdown.
package text

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
)

// BOM is the UTF-8 byte-order mark.
const BOM = "\xef\xbb\xbf"

// Decode returns data as UTF-8 without a byte-order mark. UTF-16, which
// PowerShell redirection writes, is recognised by its mark.
func Decode(data []byte) []byte {
	var order binary.ByteOrder
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		order = binary.BigEndian
	default:
		return bytes.TrimPrefix(data, []byte(BOM))
	}
	units := make([]uint16, 0, len(data)/2)
	for i := 2; i+1 < len(data); i += 2 {
		units = append(units, order.Uint16(data[i:]))
	}
	return []byte(string(utf16.Decode(units)))
}

// IsBinary applies git's rule: a NUL among the first 8,000 bytes.
func IsBinary(data []byte) bool {
	return bytes.IndexByte(data[:min(len(data), 8000)], 0) >= 0
}

// KeepLineEndings gives edited, which a tool wrote with LF, the CRLF endings
// that original had.
func KeepLineEndings(original, edited []byte) []byte {
	crlf, lf := []byte("\r\n"), []byte("\n")
	if 2*bytes.Count(original, crlf) <= bytes.Count(original, lf) {
		return edited
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(edited, crlf, lf), lf, crlf)
}

// Plain returns data as tools write it: UTF-8, with LF and no byte-order mark.
func Plain(data []byte) []byte { return bytes.ReplaceAll(Decode(data), []byte("\r\n"), []byte("\n")) }

// DecodeLines is Decode for a file that is only read. Where carriage returns alone end its lines, they become line feeds.
func DecodeLines(data []byte) []byte {
	if data = Decode(data); bytes.Contains(data, []byte("\n")) {
		return data
	}
	return bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
}

// KeepForm gives edited, which is Plain, the line endings and UTF-8 byte-order mark that original had.
func KeepForm(original, edited []byte) []byte {
	edited = KeepLineEndings(Decode(original), edited)
	if bytes.HasPrefix(original, []byte(BOM)) {
		return append([]byte(BOM), bytes.TrimPrefix(edited, []byte(BOM))...)
	}
	return edited
}
