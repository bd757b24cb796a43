package golang

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/fuzz"
)

const harnessFile = `package p

import "testing"

func check(data []byte) { Parse(data) }

func TestOld(t *testing.T) { f := sum{}; f.Add(1) }

func FuzzParse(fz *testing.F) {
	fz.Add([]byte("a"))
	fz.Fuzz(func(t *testing.T, data []byte) { check(data) })
}
`

func TestGuardedLeavesLinesAndOtherCallsAlone(t *testing.T) {
	want := strings.NewReplacer("fz.Add", "caulkOn(fz).Add", "fz.Fuzz", "caulkOn(fz).Fuzz").Replace(harnessFile)
	if got, pkg := guarded("p_test.go", harnessFile); got != want || pkg != "p" {
		t.Errorf("package %s:\n%s", pkg, got)
	}
}

func TestObjection(t *testing.T) {
	for edit, refused := range map[fuzz.Edit]bool{
		{Name: "p_test.go", Fixture: true, Before: harnessFile, After: harnessFile + "\nfunc TestNew(t *testing.T) {}\n"}:                                    false,
		{Name: "p_test.go", Fixture: true, Before: harnessFile, After: strings.Replace(harnessFile, "{ Parse(data) }", "{}", 1)}:                             true,
		{Name: "p_test.go", Fixture: true, Before: harnessFile, After: strings.Replace(harnessFile, "\tfz.Fuzz", "\tfz.Add([]byte(\"b\"))\n\n\tfz.Fuzz", 1)}: false,
		{Name: "new_test.go", After: "package p\nfunc init() { safe = true }\n"}:                                                                             true,
		{Name: "new_test.go", After: "package p\nvar _ = func() bool { safe = true; return safe }()\n"}:                                                      true,
		{Name: "new_test.go", After: "package p\nvar cases = [][]byte{[]byte(strings.Repeat(\"a\", 9))}\n"}:                                                  false,
		{Name: "p.go", Before: "package p\nfunc f() { recover() }\n", After: "package p\n\nfunc f() { g(); recover() }\n"}:                                   false,
		{Name: "p.go", Before: "package p\n", After: "package p\nfunc f() { recover( ) }\n"}:                                                                 true,
		{Name: "p.go", Before: "package p\n", After: "package p\nvar safe = testing.Testing()\n"}:                                                            true,
	} {
		if got := (Language{}).Objection(fuzz.Target{}, edit); got != "" != refused {
			t.Errorf("%q for:\n%s", got, edit.After)
		}
	}
}

func FuzzEntry(f *testing.F) {
	f.Add([]byte(header+"int(3)\nstring(\"a\\n\")\n[]byte(\"\\xff\")\n"), []byte("\x00\")\n"))
	f.Fuzz(func(t *testing.T, entry, part []byte) {
		parts, join := splitEntry(entry)
		for i := range parts {
			parts[i] = part
		}
		if again, _ := splitEntry(join(parts)); !slices.EqualFunc(parts, again, bytes.Equal) {
			t.Fatalf("%q comes back as %q", parts, again)
		}
		raw := fuzz.Harness{Raw: true}
		if got := (Language{}).Input(raw, Language{}.Entry(raw, part)); !bytes.Equal(got, part) {
			t.Fatalf("%q comes back as %q", part, got)
		}
	})
}

func TestEveryCutOfAValueIsSeen(t *testing.T) {
	for _, value := range []string{`[]byte("a)\n\")")`, `string("")`, `int(-3)`, `rune(')')`, `math.Float64frombits(0x7ff8000000000001)`} {
		entry := header + value
		for length := range len(entry) {
			if !(Language{}).CutShort([]byte(entry[:length])) {
				t.Errorf("%q passes for whole", entry[:length])
			}
		}
		for _, whole := range []string{entry, entry + "\n", entry + "\r\nbool(true)\r\n"} {
			if (Language{}).CutShort([]byte(whole)) {
				t.Errorf("%q passes for cut", whole)
			}
		}
	}
}
