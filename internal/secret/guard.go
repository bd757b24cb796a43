package secret

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
)

// minTellingBytes is the length below which a password turns up in honest content.
const minTellingBytes = 12

// ErrEchoed means that content holds the credential that it was fetched with.
var ErrEchoed = errors.New("its answer holds the login itself, and so was withheld")

func (a Authorization) tellingForms() []string {
	return slices.DeleteFunc(a.forms(), func(form string) bool { return len(form) < minTellingBytes })
}

// IsIn reports whether s holds the credential, beyond doubt.
func (a Authorization) IsIn(s string) bool {
	return slices.ContainsFunc(a.tellingForms(), func(form string) bool { return strings.Contains(s, form) })
}

// Copy is io.Copy for content that may not be altered. It fails with ErrEchoed
// before it has written any part of the credential.
func (a Authorization) Copy(to io.Writer, from io.Reader) error {
	var forms [][]byte
	longest := 0
	for _, form := range a.tellingForms() {
		forms, longest = append(forms, []byte(form)), max(longest, len(form))
	}
	buffer, held := make([]byte, 64<<10+longest), 0
	for {
		n, err := from.Read(buffer[held:])
		read := buffer[:held+n]
		if slices.ContainsFunc(forms, func(form []byte) bool { return bytes.Contains(read, form) }) {
			return ErrEchoed
		}
		switch {
		case errors.Is(err, io.EOF):
			_, err = to.Write(read)
			return err
		case err != nil:
			return err
		}
		safe := max(0, len(read)-longest)
		if _, err := to.Write(read[:safe]); err != nil {
			return err
		}
		held = copy(buffer, read[safe:])
	}
}
