package hunt

import (
	"testing"
	"time"
)

func TestAHarnessThatIsSlowToStartGetsLongerSessions(t *testing.T) {
	slow, quick := &contender{}, &contender{share: time.Hour}
	c := &campaign{length: 40 * time.Second, jobs: 1, contenders: []*contender{slow, quick}}
	_, first := c.next(time.Minute)
	slow.allowForStart(first)
	if next, second := c.next(time.Minute); next != slow || second <= first || slow.stats.Problem == "" {
		t.Errorf("after %s without an input it gets %s, with the remark %q", first, second, slow.stats.Problem)
	}
	slow.stats.Executions = 1
	if slow.allowForStart(first); slow.stats.Problem != "" {
		t.Errorf("one that has run is still said to have a problem: %s", slow.stats.Problem)
	}
}
