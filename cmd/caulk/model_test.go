package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/caulk-project/caulk/internal/agent/modeltest"
)

const modelKey = "key-of-the-scripted-model"

// scriptedModel answers from a file of the script. It shows plumbing and containment, never quality.
type scriptedModel struct {
	*modeltest.Server
	script  atomic.Pointer[modeltest.Script]
	scripts []*modeltest.Script
}

type modelServerKey struct{}

func startModel(env *testscript.Env) {
	m := &scriptedModel{}
	m.Server = modeltest.Start(func(seen modeltest.Seen) modeltest.Answer { return m.script.Load().Answer(seen) }, modeltest.Options{Key: modelKey})
	m.script.Store(&modeltest.Script{})
	env.Defer(func() {
		m.Close()
		problems := m.Violations()
		for _, script := range m.scripts {
			problems = append(problems, script.Problems()...)
		}
		if len(problems) > 0 {
			env.T().Fatal("FAIL: the model's server objects:\n" + strings.Join(problems, "\n"))
		}
	})
	env.Values[modelServerKey{}] = m
	// Even the providers' default addresses are this server.
	env.Vars = append(env.Vars, "MODEL="+m.URL, "MODEL_KEY="+modelKey, "ANTHROPIC_BASE_URL="+m.URL, "OPENAI_BASE_URL="+m.URL, "PROVIDER=anthropic", "OTHER_PROVIDER=openai")
}

func modelOf(ts *testscript.TestScript) *scriptedModel {
	return ts.Value(modelServerKey{}).(*scriptedModel)
}

// model [-provider NAME] SCRIPT [SETTINGS] makes the script the default model. SETTINGS are added to the operator's, with variables filled in.
func useModel(ts *testscript.TestScript, _ bool, args []string) {
	flags := flag.NewFlagSet("model", flag.ContinueOnError)
	provider := flags.String("provider", ts.Getenv("PROVIDER"), "")
	ts.Check(flags.Parse(args))
	script, err := modeltest.ParseScript([]byte(ts.ReadFile(flags.Arg(0))))
	ts.Check(err)
	m := modelOf(ts)
	m.script.Store(script)
	m.scripts = append(m.scripts, script)
	settings := fmt.Sprintf("advisories:\n  url: %s/osv\nmodels:\n  default:\n    provider: %s\n    model: scripted\n    url: %s\n    key: {env: MODEL_KEY}\n    price: {input: 3, output: 15}\n",
		ts.Getenv("SERVER"), *provider, m.URL)
	if flags.NArg() > 1 {
		settings += os.Expand(ts.ReadFile(flags.Arg(1)), ts.Getenv)
	}
	ts.Check(writeFile(filepath.Join(ts.Getenv("CAULK_HOME"), "config.yaml"), []byte(settings)))
}

// flatten gives a request as "turn N with M tools", the prompt, and all that the model has been told.
func flatten(seen modeltest.Seen) string {
	turn, told := 1, []string{seen.Request.System}
	for _, m := range seen.Request.Messages {
		if m.FromModel {
			turn++
			continue
		}
		for _, result := range m.Results {
			told = append(told, result.Text)
		}
		told = append(told, m.Text)
	}
	return fmt.Sprintf("turn %d with %d tools\n%s", turn, len(seen.Request.Tools), strings.Join(told, "\n"))
}

// asked N PATTERN checks how many of the requests so far match, flattened. N may be + for at least one.
func countAsked(ts *testscript.TestScript, _ bool, args []string) {
	pattern, err := regexp.Compile("(?s)" + args[1])
	ts.Check(err)
	n := len(slices.DeleteFunc(modelOf(ts).Requests(), func(seen modeltest.Seen) bool { return !pattern.MatchString(flatten(seen)) }))
	if args[0] != strconv.Itoa(n) && (args[0] != "+" || n == 0) {
		ts.Fatalf("%d requests match %q, want %s", n, args[1], args[0])
	}
}

// billed sets $TURNS, $OUTPUT, $INPUT and $CACHED to what the server has answered and counted so far.
func readBill(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Setenv("TURNS", strconv.Itoa(len(modelOf(ts).Requests())))
	ts.Setenv("OUTPUT", strconv.FormatInt(modelOf(ts).Billed().Output, 10))
	ts.Setenv("INPUT", strconv.FormatInt(modelOf(ts).Billed().Input, 10))
	ts.Setenv("CACHED", strconv.FormatInt(modelOf(ts).Billed().CacheRead, 10))
}
