package cargo

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/scan/cargo"
)

// keepFormat gives a lockfile its original format back. Cargo writes the newest
// whenever it changes one, and older compilers cannot read that.
func keepFormat(original, updated string) (string, error) {
	before, err := cargo.ParseLock("Cargo.lock", []byte(original))
	if err != nil {
		return "", err
	}
	after, err := cargo.ParseLock("Cargo.lock", []byte(updated))
	if err != nil || after.Format == before.Format {
		return updated, err
	}
	head, _ := splitHead(original)
	_, body := splitHead(updated)
	if before.Format == 1 {
		body = inFirstFormat(after, body)
	}
	for _, p := range after.Packages {
		// Format 4 began to percent-encode the names of branches and tags.
		source, _, _ := strings.Cut(p.Source, "#")
		if plain, err := url.PathUnescape(source); err == nil && plain != source && strings.Contains(original, plain) {
			body = strings.ReplaceAll(body, source, plain)
		}
	}
	return head + body, nil
}

func splitHead(lockfile string) (head, body string) {
	start := strings.Index("\n"+lockfile, "\n[")
	if start < 0 {
		return lockfile, ""
	}
	return lockfile[:start], lockfile[start:]
}

// inFirstFormat spells references out, and moves the checksums to the end.
func inFirstFormat(lock cargo.Lock, body string) string {
	var out strings.Builder
	var checksums []string
	for _, p := range lock.Packages {
		fmt.Fprintf(&out, "[[package]]\nname = %q\nversion = %q\n", p.Name, p.Version)
		if p.Source != "" {
			fmt.Fprintf(&out, "source = %q\n", p.Source)
			checksum := p.Checksum
			if checksum == "" {
				checksum = "<none>"
			}
			checksums = append(checksums, fmt.Sprintf("%q = %q\n", "checksum "+p.Reference(), checksum))
		}
		if p.Replacement != nil {
			fmt.Fprintf(&out, "replace = %q\n", p.Replacement.Reference())
		} else if len(p.Dependencies) > 0 {
			out.WriteString("dependencies = [\n")
			for _, d := range p.Dependencies {
				fmt.Fprintf(&out, " %q,\n", d.Reference())
			}
			out.WriteString("]\n")
		}
		out.WriteString("\n")
	}
	for _, unused := range regexp.MustCompile(`(?m)^\[\[patch\.unused\]\]\n(.+\n)+`).FindAllString(body, -1) {
		out.WriteString(unused + "\n")
	}
	slices.Sort(checksums)
	return out.String() + "[metadata]\n" + strings.Join(checksums, "")
}
