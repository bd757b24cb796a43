package main

import (
	"cmp"
	"context"
	"encoding/base64"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/caulk-project/caulk/internal/git/giteatest"
)

// seeker fails if the sandbox that it runs in holds a credential. It has each
// in two halves, and finds one half to show that it can find anything.
const seeker = `set -eu
seek() { grep -rqsaF -e "$1" "$PWD" "$HOME" /tmp /cache /etc /.caulk/*.pem /proc/[0-9]*/environ; }
seek %[1]s
if seek %[1]s''%[2]s || seek %[3]s''%[4]s; then exit 1; fi
echo "found no credential"
`

// gitea [-tls] [-name NAME] starts Gitea at $GITEA. It sets $TOKEN, which is that of
// the user builder in the organisation acme, and writes $WORK/seek.sh to look for it.
func (commands) Gitea(ts *testscript.TestScript, _ bool, args []string) {
	var options giteatest.Options
	flags := flag.NewFlagSet("gitea", flag.ContinueOnError)
	flags.BoolVar(&options.TLS, "tls", false, "")
	flags.StringVar(&options.Name, "name", "", "")
	ts.Check(flags.Parse(args))
	program, err := giteatest.Find(ts.Getenv("TOOLS"))
	ts.Check(err)
	server, err := giteatest.Start(context.Background(), program, options)
	ts.Check(err)
	ts.Defer(func() { _ = server.Close() })
	basic := base64.StdEncoding.EncodeToString([]byte(giteatest.User + ":" + server.Token))
	_, host, _ := strings.Cut(server.URL, "://")
	for name, value := range map[string]string{"GITEA": server.URL, "GITEA_HOST": host, "TOKEN": server.Token, "BASIC": basic} {
		ts.Setenv(name, value)
	}
	ts.Check(writeFile(filepath.Join(ts.Getenv("WORK"), "seek.sh"), fmt.Appendf(nil, seeker, server.Token[:20], server.Token[20:], basic[:20], basic[20:])))
	if options.Name != "" {
		for name, value := range map[string]string{"HTTPS_PROXY": server.Proxy, "http_proxy": server.Proxy, "NO_PROXY": "127.0.0.1"} {
			ts.Setenv(name, value)
		}
	}
	if options.TLS {
		trusted, _ := os.ReadFile(cmp.Or(ts.Getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt"))
		bundle := filepath.Join(ts.Getenv("WORK"), ".bundle.pem")
		ts.Check(writeFile(bundle, append(trusted, ts.ReadFile(server.Certificate)...)))
		for name := range strings.FieldsSeq("SSL_CERT_FILE GIT_SSL_CAINFO CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS PIP_CERT CARGO_HTTP_CAINFO npm_config_cafile") {
			ts.Setenv(name, bundle)
		}
	}
}

// fillin FROM TO copies a file, with the script's variables in place of $NAME.
func (commands) Fillin(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(writeFile(ts.MkAbs(args[1]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv))))
}
