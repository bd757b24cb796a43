package dockerfile

import (
	"strings"
	"testing"

	"github.com/moby/buildkit/frontend/dockerfile/shell"
	"pgregory.net/rapid"

	"github.com/caulk-project/caulk/internal/text"
)

// However a file is written, a new version changes the bytes of the old one and no others.
func TestOnlyTheVersionChanges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pick := func(options ...string) string { return rapid.SampledFrom(options).Draw(t, "option") }
		version := rapid.StringMatching(`[1-9][0-9]?(\.[0-9]{1,2}){0,2}`)
		from, to := version.Draw(t, "from"), version.Draw(t, "to")
		escape := pick(`\`, "`")
		gap := func() string {
			return pick(" ", "\t", " "+escape+"\n  ", " "+escape+" \n# é "+from+"\n ", " "+escape+"\n\n ")
		}
		definition, use := "", "@"
		if pick("in place", "variable") == "variable" {
			definition = pick("ARG", "arg") + gap() + pick("V=@", `V="@"`, "X="+from+gap()+"V='@'", "W=@\nARG V=${W}") + "\n"
			use = pick("$V", "${V}", "${V:-0}", "${V#v}")
		}
		run := pick(
			"run"+gap()+"get"+gap()+`"tool-`+use+`-x"`+gap()+"&& echo "+from,
			"RUN <<EOF\n# "+from+"\nget tool-"+use+"-x\nEOF",
			"Run --network=none"+gap()+"v="+use+";"+gap()+"get tool-$v-x",
		)
		template := pick("", text.BOM) + "# escape=" + escape + "\n# " + from + "\n" + definition +
			pick("FROM", "from", "  From") + gap() + pick("", "--platform=linux/amd64"+gap()) + "img:" + use + "-slim" + pick("", gap()+"as b") + "\n" +
			"COPY <<A /a\nFROM img:" + from + "\nA\nARG V\n" + run + pick("", "\n")
		template = strings.ReplaceAll(template, "\n", pick("\n", "\r\n"))

		file, err := Parse([]byte(strings.ReplaceAll(template, "@", from)), nil, "")
		if err != nil {
			t.Fatal(err)
		}
		commands, err := file.Stages[0].Instructions[3].Commands()
		if err != nil {
			t.Fatal(err)
		}
		image, imageErr := file.Stages[0].Base.Become("img:" + to + "-slim")
		tool, toolErr := replacing(commands[0].Args[1], from, to)
		got, err := Apply(file.Data, append(image, tool...))
		if want := strings.ReplaceAll(template, "@", to); string(got) != want {
			t.Fatalf("got %q\nwant %q\n%v, %v, %v", got, want, imageErr, toolErr, err)
		}
	})
}

func TestWordsExpandAsInBuildKit(t *testing.T) {
	pieces := []string{"a", ".", "é", " ", "}", "$A", "${B}", "$C", "${E:-x$A}", "${C-y}", "${A:+'z'}", "${A#v}", "${A%%.*}", "${A/./-}", `"`, `'`, `\$`, `\\`, `\a`, `\"`}
	rapid.Check(t, func(t *rapid.T) {
		word := "x" + strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6).Draw(t, "word"), "") + "x"
		want, _, err := shell.NewLex('\\').ProcessWord(word, shell.EnvsFromSlice([]string{"A=v1.2", "B=b c", "E="}))
		if err != nil {
			return
		}
		file, err := Parse([]byte("ARG A=v1.2 B='b c' C E=\nENV W "+word+"\nFROM $W"), nil, "")
		if err != nil {
			t.Fatal(err)
		}
		if got := file.Stages[0].Base.String(); got != want {
			t.Fatalf("%s: got %q, want %q", word, got, want)
		}
	})
}

// Whatever a file holds, each byte of a value is the byte that it points at.
func FuzzParse(f *testing.F) {
	f.Add("ARG V=1\nFROM a:${V:-2} AS b\nENV A=\"x y\" B=$V\nCOPY --from=c [\"a\", \"b\"]")
	f.Add("FROM a\r\nRUN <<-EOF\r\n\tcase $(uname -m | sed s/a/b/) in x) a=`b`;; esac; f() { cat <<<$1; }; f \"$a\"\r\nEOF")
	f.Fuzz(func(t *testing.T, content string) {
		file, err := Parse([]byte(content), nil, "")
		if err != nil {
			return
		}
		for _, stage := range file.Stages {
			for _, in := range stage.Instructions {
				values := in.Args
				commands, _ := in.Commands()
				for _, c := range commands {
					values = append(append(values, c.Args...), c.Stdin)
				}
				all := join(values...)
				for i := range all.Len() {
					if at := all.Offset(i); at >= 0 && content[at] != all.text[i] {
						t.Fatalf("byte %d of %q points at %q", i, all, content[at:])
					}
				}
			}
		}
	})
}
