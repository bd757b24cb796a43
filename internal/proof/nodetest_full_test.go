//go:build full

package proof

import (
	"os/exec"
	"testing"
)

func TestNodeRunnersFromTheRegistry(t *testing.T) {
	dir := t.TempDir()
	install := exec.CommandContext(t.Context(), "npm", "install", "--prefix", dir, "--ignore-scripts", "--no-audit", "jest@29", "vitest@2", "mocha@10", "ava@6")
	if output, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	const good, bad = "it('good', (...t) => { t[0]?.pass?.() });", "it('bad', () => { throw new Error('no') });"
	const bin = "node_modules/.bin/"
	files := map[string]string{
		"good.test.js": good, "bad.test.js": good + bad, "unloadable.test.js": "throw new Error('no')",
		"mocha.js": "describe('suite', () => {" + good + bad + "})", "ava.js": "const it = require('ava');" + good + bad + "it.skip('later', () => {})",
	}
	runNodeTests(t, dir, files, Results{
		"test: .|good.test.js": Passed, "test: .|bad.test.js": Failed, "test: .|bad.test.js > bad": Failed,
		"test: .|unloadable.test.js": Failed, "test: .|unloadable.test.js > Test suite failed to run": Failed,
	}, bin+"jest", "-i", "--verbose")
	runNodeTests(t, dir, nil, Results{"test: good.test.js": Passed, "test: bad.test.js": Passed, "test: bad.test.js > bad": Failed, "test: unloadable.test.js": Failed}, bin+"vitest", "--globals")
	runNodeTests(t, dir, nil, Results{"test: good": Passed, "test: bad": Failed}, bin+"mocha", "mocha.js")
	runNodeTests(t, dir, nil, Results{"test: good": Passed, "test: bad": Failed, "test: later": Skipped}, bin+"ava", "ava.js")
}
