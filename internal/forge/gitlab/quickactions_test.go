package gitlab

import (
	"strings"
	"testing"
)

func TestDefuse(t *testing.T) {
	for text, want := range map[string]string{
		"/merge":                      "·/merge",
		"a\n/APPROVE\n/label ~a/b\nb": "a\n·/APPROVE\n·/label ~a/b\nb",
		"a\r\n\r/mer\rge\r\n":         "a\n·/merge\n",
		" \t/merge":                   " \t·/merge",
		"\x00/merge\v/":               "\x00·/merge\v/",
		"```\n/merge\n```":            "```\n·/merge\n```",
		"/usr/bin/go build":           "/usr/bin/go build",
		"// a comment\nsay /merge":    "// a comment\nsay /merge",
	} {
		got := defuse(text)
		if shown := strings.ReplaceAll(got, joiner, "·"); shown != want {
			t.Errorf("%q became %q, want %q", text, shown, want)
		}
		if back := restore(got); back != strings.ReplaceAll(text, "\r", "") {
			t.Errorf("%q reads back as %q", text, back)
		}
	}
}
