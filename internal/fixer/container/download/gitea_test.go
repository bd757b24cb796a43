//go:build full

package download

import (
	"bytes"
	"encoding/json"
	"fmt"
	"mime/multipart"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/git/giteatest"
)

func TestWithRealGitea(t *testing.T) {
	tools, _ := filepath.Abs("../../../../.tools")
	program, err := giteatest.Find(tools)
	if err != nil {
		t.Skip(err)
	}
	gitea, err := giteatest.Start(t.Context(), program, giteatest.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer gitea.Close()
	must := func(answer []byte, err error) []byte {
		if err != nil {
			t.Fatal(err)
		}
		return answer
	}
	f := newForge(t, map[string]int{"1.0.0": 0, "1.0.1": 1, "1.0.2": 2, "1.0.3": 2, "1.0.4": 2})
	const releases = "/repos/" + giteatest.User + "/tool/releases"
	must(gitea.API(t.Context(), http.MethodPost, "/user/repos", `{"name": "tool", "auto_init": true}`))
	publish := func(tag string, files map[string]string) {
		var created struct{ ID int }
		_ = json.Unmarshal(must(gitea.API(t.Context(), http.MethodPost, releases, fmt.Sprintf(`{"tag_name": %q, "prerelease": %t}`, tag, tag == "v1.0.2"))), &created)
		for name, content := range files {
			var body bytes.Buffer
			form := multipart.NewWriter(&body)
			part, _ := form.CreateFormFile("attachment", name)
			fmt.Fprint(part, content)
			_ = form.Close()
			must(gitea.Do(t.Context(), http.MethodPost, fmt.Sprintf("/api/v1%s/%d/assets", releases, created.ID), form.FormDataContentType(), &body))
		}
	}
	for version := range f.releases {
		publish("v"+version, map[string]string{
			"tool-amd64": string(f.file(version, "tool-amd64")), "tool-arm64": string(f.file(version, "tool-arm64")),
			"SHA256SUMS": f.fill("{sha256 tool-amd64}  tool-amd64\n{sha256 tool-arm64}  tool-arm64\n", version),
		})
	}
	for i := range 50 { // a page of other releases
		publish(fmt.Sprint("chart-", i), nil)
	}

	template := strings.ReplaceAll(perPlatform, "{URL}", gitea.URL+"/"+giteatest.User+"/tool/releases/download")
	s := f.subject("1.0.0", "Dockerfile", template)
	s.Web.Client, s.Modules.Env.Proxies = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}, nil
	plan, outline := f.plan(s)
	edits, notes, err := Apply(t.Context(), s, fixer.Best(plan.Proposals))
	if outline != "1.0.3 [A B]" || err != nil {
		t.Fatal(outline, err)
	}
	if got, _ := edits["Dockerfile"].Bytes(); string(got) != f.fill(template, "1.0.3") || !strings.HasSuffix(notes[0], "agree with the release's SHA256SUMS") {
		t.Errorf("%s\n%q", got, notes)
	}
}
