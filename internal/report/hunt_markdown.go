package report

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/text"
)

const mostFrames = 16

func (m *markdown) crash(level string, c crash.Crash, snippets []Snippet) {
	m.paragraphf("%s %s", level, text.Markdown(c.Title()))
	m.paragraphf("%s reports: %s.", cmp.Or(c.Tool, "caulk"), text.Markdown(Describe(c)))
	m.paragraphf("**Severity: %s** (%s), as %s.", c.Severity, c.Class, c.Reason)
	for _, part := range []struct {
		role, heading string
		frames        []crash.Frame
	}{{"crash", "Where", c.Stack}, {"allocated", "Allocated", c.Allocated}, {"freed", "Freed", c.Freed}, {"", "The other access", c.Previous}} {
		if len(part.frames) == 0 {
			continue
		}
		m.paragraphf("%s# %s", level, part.heading)
		for _, s := range snippets {
			if s.Role == part.role {
				m.paragraphf("%s", text.Code(s.Place()))
				m.paragraphf("%s", strings.TrimSpace(text.Fenced(s.numbered())))
			}
		}
		var stack strings.Builder
		for _, f := range part.frames[:min(len(part.frames), mostFrames)] {
			fmt.Fprintln(&stack, strings.TrimSpace(f.Name()+"  "+f.Place()))
		}
		m.paragraphf("%s", strings.TrimSpace(text.Fenced(stack.String())))
	}
}

func (s Snippet) numbered() string {
	var listing strings.Builder
	for i, line := range s.Lines {
		mark := " "
		if s.First+i == s.Line {
			mark = ">"
		}
		fmt.Fprintf(&listing, "%s %4d  %s\n", mark, s.First+i, line)
	}
	return listing.String()
}

// Document is a bug's report in Markdown.
func (b Bug) Document() []byte {
	var m markdown
	m.crash("#", b.Crash, b.Source)
	m.analysis(b.Analysis)
	m.paragraphf("## Reproduce")
	m.paragraphf("%s", strings.TrimSpace(text.Fenced(b.Command)))
	m.paragraphf("The harness %s failed %d of %d times in a fresh sandbox on %s. %s is the input as the fuzzer found it, and %s adds it to the project's tests.",
		text.Code(b.Harness), b.Crashed, b.Tries, text.Code(path.Base(b.Reproducer)), text.Code(path.Base(b.Original)), text.Code(path.Base(b.Regression)))
	if b.Start != "" {
		m.paragraphf("The input starts with %s.", text.Code(b.Start))
	}
	if len(b.Kinds) > 1 {
		m.paragraphf("It shows as: %s.", text.Markdown(strings.Join(b.Kinds, ", ")))
	}
	for _, note := range b.Notes() {
		m.paragraphf("- %s", text.Markdown(note))
	}
	if b.Ruling != nil {
		m.paragraphf("A model compared it with similar bugs, and says: %s", text.Markdown(b.Ruling.Reason))
	}
	m.paragraphf("The severity at the top comes from the kind of failure, and the threat model if there is one. Whether an attacker can supply this input is for a person to judge; keep the report private until then.")
	return m.Bytes()
}

// Document lists a hunt's bugs in Markdown.
func (h Hunt) Document() []byte {
	var m markdown
	m.paragraphf("# %s", text.Markdown(h.Headline()))
	for _, list := range []struct {
		heading string
		bugs    []Bug
	}{{"Bugs", h.Bugs}, {"Duplicates", h.Duplicates}, {"Known", h.Known}, {"Flaky", h.Flaky}} {
		var rows [][]string
		for _, b := range list.bugs {
			rows = append(rows, []string{
				fmt.Sprintf("[%s](bugs/%[1]s/report.md)", b.ID), b.Severity.String(), text.Markdown(b.Title()), text.Code(b.Site().Place()), text.Markdown(strings.Join(b.Notes(), "; ")),
			})
		}
		if len(rows) > 0 {
			m.paragraphf("## %s", list.heading)
			m.table(rows, "Bug", "Severity", "What", "Where", "Notes")
		}
	}
	var rows [][]string
	for _, s := range h.Suspects {
		rows = append(rows, []string{strings.TrimSpace(string(s.Status) + " " + s.Bug), s.Severity.String(), text.Markdown(s.Title), text.Code(s.Place()), text.Markdown(s.By)})
	}
	if len(rows) > 0 {
		m.paragraphf("## Suspected from reading")
		m.table(rows, "Status", "Claimed severity", "What", "Where", "By")
	}
	m.agents(h.Agents)
	return m.Bytes()
}

// Document reports the bugs that logs show in Markdown.
func (t Triage) Document() []byte {
	var m markdown
	m.paragraphf("# %s in %s", text.Count(len(t.Bugs), "bug"), text.Count(t.Logs, "log"))
	for _, b := range t.Bugs {
		m.crash("##", b.Crash, nil)
		m.paragraphf("Seen in %s.", text.Markdown(text.List(b.Reports, 10)))
	}
	return m.Bytes()
}
