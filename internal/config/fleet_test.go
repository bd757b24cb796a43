package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFleetSettingsAreChecked(t *testing.T) {
	for settings, want := range map[string]string{
		"forges: {a: {kind: Forgejo, url: 'https://example.com/', token: {file: t}}}\r\nFleet: {Approval: ALL, registries: {host: 'https://R.example.com/'}}": "",
		"forges: {a: {kind: svn}}": "needs a kind",
		"forges: {a: {kind: gitea, url: 'https://me:pw@example.com', token: {env: T}}}": "no login in it",
		"forges: {a: {kind: github, token: pasted-secret}}":                             "say where the secret is kept",
		"forges: {a: {kind: gitlab, app: {id: 1, key: {env: K}}}}":                      "is for GitHub",
		"forges: {a: {kind: github}}":                                                   "needs a token",
		"pull_requests: {branch: --force}":                                              "write it like caulk/fix",
		"pull_requests: {title: deps}":                                                  "needs {title}",
		"fleet: {approval: some}":                                                       "all, model or none",
		"fleet: {exclude: '[a'}":                                                        "not a valid pattern",
		"fleet: {registries: {host: r.example.com, latest: stable}}":                    "tag: NAME",
		"fleet: {notify: {events: green}}":                                              "one of slack and webhook",
	} {
		file := filepath.Join(t.TempDir(), "config.yaml")
		if err := os.WriteFile(file, []byte(settings), 0o600); err != nil {
			t.Fatal(err)
		}
		o, err := LoadOperator(file, Dirs{})
		if said := fmt.Sprint(err); (err == nil) != (want == "") || !strings.Contains(said, want) || strings.Contains(said, "pasted-secret") {
			t.Errorf("%s: got %v", settings, err)
		} else if f := o.Forges["a"]; err == nil && (f.Kind != "gitea" || !filepath.IsAbs(f.Token.File) || o.Fleet.Approval != ApproveAll || o.Fleet.Registries[0].Host != "r.example.com") {
			t.Errorf("got %+v", o)
		}
	}
}
