package cli

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/caulk-project/caulk/internal/run"
)

func TestProgressIsLiveOnlyOnATerminal(t *testing.T) {
	for _, live := range []bool{true, false} {
		var out bytes.Buffer
		p := newProgress(&out)
		p.live = live
		p.show(run.Event{Kind: run.Began, Step: "fetch", Time: time.Now().Add(-time.Minute)})
		p.show(run.Event{Kind: run.Progress, Done: 1 << 20, Total: 4 << 20})
		p.tick()
		p.show(run.Event{Kind: run.Ended, Step: "fetch", Status: "passed", Message: "a\x1b[2J\nb"})
		p.close()
		got := out.String()
		if !strings.Contains(got, "█████░") || !strings.HasSuffix(got, `✓ fetch: a\x1b[2J b 0.0s`+"\n") || strings.Contains(got, "\r\x1b[K") != live {
			t.Errorf("live=%t: %q", live, got)
		}
	}
}
