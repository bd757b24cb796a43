package agent

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/tree"
)

func contents(files tree.Tree) map[string]string {
	all := map[string]string{}
	for _, name := range files.Paths() {
		data, _ := files.Read(name, 1<<20)
		all[name] = string(data)
	}
	return all
}

func TestToolsWorkInTheSandboxAndOnlyTheChangeComesBack(t *testing.T) {
	token := "ghp_" + strings.Repeat("a1", 18)
	r := scripted(t, model.Anthropic, `
- calls: [{tool: read, input: {path: .}}, {tool: read, input: {path: dos.c, from: 2}}, {tool: read, input: {path: "--help"}}, {tool: search, input: {pattern: "-?two"}}]
- expect: '(?s)dos.c\ngone.c.*\n2\ttwo\n3\tthree\n.*--help cannot be read.*dos.c:2:two'
  calls:
    - {tool: edit, input: {path: dos.c, old: "two\nthree", new: "2\n3"}}
    - {tool: edit, input: {path: /work/app/sub/new.c, new: fresh}}
    - {tool: edit, input: {path: dos.c, old: absent, new: x}}
    - {tool: edit, input: {path: url, new: "http://user:aaaaaaaaaa@host"}}
    - {tool: edit, input: {path: token, new: "[secret]"}}
    - {tool: edit, input: {path: /usr/bin/sh, new: x}}
    - {tool: shell, input: {command: "rm gone.c; echo made >built.o; echo named >named.c; cat token; dmesg | head -n 1; exit 3"}}
- expect: '(?s)not in the file.*cannot be written.*\[secret\].*gVisor.*exit status 3'
  calls:
    - {tool: shell, input: {command: "echo first; head -c 50000000 /dev/zero; echo last"}}
    - {tool: shell, input: {command: "echo begun; sleep 600", seconds: 1}}
    - {tool: submit, input: {summary: s, new_files: [../outside]}}
- expect: '(?s)first.*bytes left out.*last.*begun.*ended after 1s.*not a path inside'
  say: I have seen `+testKey+`
  calls: [{tool: submit, input: {summary: `+token+`, new_files: [named.c]}}]`)
	o, changed, err := r.patch(t.Context(), r.team(""), map[string]string{"dos.c": "\xef\xbb\xbfone\r\ntwo\r\nthree\r\n", "gone.c": "x", "token": token})
	r.check(err)
	want := map[string]string{"dos.c": "\xef\xbb\xbfone\r\n2\r\n3\r\n", "sub/new.c": "fresh", "named.c": "named\n", "token": token, "url": "http://user:aaaaaaaaaa@host"}
	if diff := cmp.Diff(want, contents(changed)); diff != "" {
		t.Error(diff)
	}
	if kept := r.transcriptOf("patcher") + fmt.Sprint(o, r.shown); strings.Contains(kept, token) || strings.Contains(kept, testKey) || len(kept) > 150_000 {
		t.Errorf("the record, of %d bytes, has a secret or a flood", len(kept))
	}
}

func TestAnAgentOutlivesItsSandbox(t *testing.T) {
	r := scripted(t, model.OpenAI, `
- calls: [{tool: edit, input: {path: a.c, old: one, new: two}}, {tool: shell, input: {command: "yes"}}]
- expect: "sandbox is gone: the output limit"
  calls: [{tool: submit, input: {summary: s}}]`)
	r.limits.Output = 1 << 20
	_, changed, err := r.patch(t.Context(), r.team(""), map[string]string{"a.c": "one"})
	if r.check(err); contents(changed)["a.c"] != "two" {
		t.Errorf("the files are %q", contents(changed))
	}
}

func TestTheNetworkIsClosedUnlessAllowedAndThenCounted(t *testing.T) {
	var hits atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { hits.Add(1) }))
	defer server.Close()
	address := strings.TrimPrefix(server.URL, "http://")
	command := fmt.Sprintf(`for i in 1 2 3 4 5 6; do bash -c 'exec 3<>/dev/tcp/%s; printf "GET / HTTP/1.0\r\n\r\n" >&3; cat <&3'; done`, strings.Replace(address, ":", "/", 1))
	for settings, want := range map[string]int64{
		"egress: {allow: '" + address + "'}":                                                    0, // that is for builds
		"agents: {roles: {patcher: {allow: '" + address + "', limits: {network_requests: 4}}}}": 4,
	} {
		hits.Store(0)
		r := scripted(t, model.OpenAI, fmt.Sprintf("\n- calls: [{tool: shell, input: {command: %q}}]", command))
		o, _, err := r.patch(context.Background(), r.team(settings), nil)
		if r.check(err); hits.Load() != want || o.Spent.NetworkRequests != want || (o.Limit != nil && o.Limit.Name == "network_requests") != (want > 0) {
			t.Errorf("%s: %d requests arrived, and it %s", settings, hits.Load(), o.Ending())
		}
	}
}

func TestAnEditIsTheSameWhateverTheLineEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lines := rapid.StringMatching(`[ab\n]{0,6}`)
		before, old, after, next := lines.Draw(t, "before"), lines.Draw(t, "old"), lines.Draw(t, "after"), lines.Draw(t, "new")
		old = rapid.SampledFrom([]string{"X" + old, old + "X"}).Draw(t, "placed")
		dos := func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }
		for _, saved := range []func(string) string{func(s string) string { return s }, dos} {
			got, err := replaced([]byte(saved("\n"+before+old+after)), old, next)
			if want := saved("\n" + before + next + after); err != nil || string(got) != want {
				t.Fatalf("got %q, %v; want %q", got, err, want)
			}
		}
	})
}
