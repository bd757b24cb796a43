package goharness

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/caulk-project/caulk/internal/starter/source"
	"github.com/caulk-project/caulk/internal/starter/sourcetest"
)

const module = `
-- go.mod --
module example.com/wire

go 1.21
-- wire.go --
package wire

import ("context"; "io"; "os")

type Mode int
type Doc struct{ n int }
type Parser struct{ seen map[string]bool }
type Conn struct{ w io.Writer }

func NewParser() *Parser { return &Parser{map[string]bool{}} }
func NewConn(w io.Writer) *Conn { return &Conn{w} }
func Parse(data []byte) (*Doc, error) { return nil, nil }
func lex(ctx context.Context, s string, m Mode, into *Doc, more ...int) { _, into.n = ctx.Err(), 1 }
func Read(w io.Writer, r io.Reader) error { _, err := io.Copy(w, r); return err }
func Decode(dst, src []byte) int { return copy(dst[:len(src)], src) }
func (p *Parser) Feed(s string) { p.seen[s] = true }
func (d *Doc) UnmarshalText(b []byte) error { d.n++; return nil }
func (c *Conn) Send(b []byte) {}
func Load(path string) { os.ReadFile(path) }
func MustParse(s string) {}
func Each(s string, f func()) {}
func As[T any](s string) {}
func Count() int { return 0 }
-- wire_test.go --
package wire

import "testing"

func FuzzParse(f *testing.F) { f.Fuzz(func(*testing.T, []byte) {}) }
`

func TestHarnesses(t *testing.T) {
	functions, fuzzTests := Survey(sourcetest.Project(module))
	if len(fuzzTests) != 1 || fuzzTests[0].Name != "FuzzParse" {
		t.Errorf("the fuzz tests are %v", fuzzTests)
	}
	archive := txtar.Parse([]byte(module))
	for name, want := range map[string]string{
		"Parse": "func FuzzParseInput(", "lex": "lex(context.Background(), string(data), 0, new(Doc))", "Read": "Read(io.Discard, bytes.NewReader(data))",
		"Decode": "len(data)), data)", "Parser.Feed": "NewParser().Feed(", "Doc.UnmarshalText": "new(Doc).UnmarshalText(data)",
		"Conn.Send": "it needs a Conn", "Load": "names a file", "MustParse": "meant to panic", "Each": "no evident value for `f func()`", "As": "generic", "Count": "takes no",
	} {
		harness, err := functions[slices.IndexFunc(functions, func(f source.Function) bool { return f.Name == "wire."+name })].Harness()
		if got := fmt.Sprint(harness.Code, err); !strings.Contains(got, want) {
			t.Errorf("%s: want %q in %s", name, want, got)
		}
		if err == nil {
			archive.Files = append(archive.Files, txtar.File{Name: harness.Path, Data: []byte(harness.Code)})
		}
	}
	cmd := exec.CommandContext(t.Context(), "go", "test", ".")
	cmd.Dir = t.TempDir()
	if err := txtar.Write(archive, cmd.Dir); err != nil {
		t.Fatal(err)
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
