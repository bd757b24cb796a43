package dockerfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
)

// Edit is a change to a Dockerfile's bytes.
type Edit = text.Splice

// Become returns the edits after which v expands to want. They change what is
// written, in place or in a variable's value, and leave the variables in use.
// The error says why that cannot be done. Other users of a variable change too.
func (v Value) Become(want string) ([]Edit, error) {
	if v.text == want {
		return nil, nil
	}
	if v.Len() == 0 || v.Len() > maxAligned || len(want) > maxAligned {
		return nil, errors.New("the value is empty or too long to edit")
	}
	pieces := v.pieces()
	shares := share(v, want)
	var edits []Edit
	for i, piece := range pieces {
		if piece.text == shares[i] {
			continue
		}
		edit, err := piece.edit(shares[i])
		if err != nil {
			return nil, err
		}
		edits = append(edits, edit)
	}
	edits, err := merge(edits)
	for i, piece := range pieces {
		if err != nil || piece.text == shares[i] && piece.touchedBy(edits) {
			return nil, fmt.Errorf("%q uses one variable twice, and cannot become %q", v, want)
		}
	}
	return edits, nil
}

func (v Value) touchedBy(edits []Edit) bool {
	start, end, written := v.Span()
	return written && slices.ContainsFunc(edits, func(e Edit) bool { return e.Start < end && start < e.End })
}

// edit takes in whole version numbers, so that two changes of one number are equal or conflict.
func (v Value) edit(want string) (Edit, error) {
	switch v.origins[0] {
	case fromArgument:
		return Edit{}, fmt.Errorf("%q comes from a build argument, not from the file", v)
	case fromPlatform:
		return Edit{}, fmt.Errorf("%q comes from the platform, not from the file", v)
	case computed:
		return Edit{}, errors.New("the value is worked out during the build, not written in the file")
	}
	const number = "0123456789."
	head, tail := commonEnds(v.text, want)
	head = len(strings.TrimRight(v.text[:head], number))
	tail = len(strings.TrimLeft(v.text[v.Len()-tail:], number))
	edit := Edit{Start: v.Offset(0) + head, End: v.Offset(0) + v.Len() - tail, Text: want[head : len(want)-tail]}
	if !IsPlain(edit.Text) {
		return Edit{}, fmt.Errorf("%q holds characters that a Dockerfile or a shell would interpret", want)
	}
	return edit, nil
}

// IsPlain reports whether s means itself inside a word, quoted or not.
func IsPlain(s string) bool {
	for i := range len(s) {
		if classOf(s[i]) == other && !strings.ContainsAny(s[i:i+1], "._-+~:@/=^%") {
			return false
		}
	}
	return true
}

// merge sorts edits, drops repeats, and refuses two that change the same bytes.
func merge(edits []Edit) ([]Edit, error) {
	seen := map[Edit]bool{}
	edits = slices.DeleteFunc(slices.Clone(edits), func(e Edit) bool {
		repeated := seen[e]
		seen[e] = true
		return repeated
	})
	slices.SortStableFunc(edits, func(a, b Edit) int { return cmp.Or(a.Start-b.Start, a.End-b.End) })
	for i := 1; i < len(edits); i++ {
		if edits[i].Start < edits[i-1].End {
			return edits[i-1 : i+1], fmt.Errorf("one value would have to become both %q and %q", edits[i-1].Text, edits[i].Text)
		}
	}
	return edits, nil
}

// Apply returns data with the edits made. Equal edits count once, insertions
// at one place keep their order, and edits that overlap are refused.
func Apply(data []byte, edits []Edit) ([]byte, error) {
	for _, e := range edits {
		if e.Start < 0 || e.End < e.Start || e.End > len(data) {
			return nil, fmt.Errorf("an edit of bytes %d to %d lies outside the file", e.Start, e.End)
		}
	}
	edits, err := merge(edits)
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", LineAt(data, edits[0].Start), err)
	}
	return []byte(text.Spliced(string(data), edits...)), nil
}

// LineAt returns the number of the line that holds offset.
func LineAt(data []byte, offset int) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }

// Newline returns the line ending that most of the file's lines have.
func (f *File) Newline() string {
	if 2*bytes.Count(f.Data, []byte("\r\n")) > bytes.Count(f.Data, []byte("\n")) {
		return "\r\n"
	}
	return "\n"
}

// InsertAfter returns the edit that puts lines right after an instruction.
func (f *File) InsertAfter(in *Instruction, lines ...string) Edit {
	block := strings.Join(lines, f.Newline())
	if f.Data[in.End-1] != '\n' {
		return Edit{Start: in.End, End: in.End, Text: f.Newline() + block}
	}
	return Edit{Start: in.End, End: in.End, Text: block + f.Newline()}
}
