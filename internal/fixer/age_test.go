package fixer

import (
	"strings"
	"testing"
	"time"
)

func TestCutoff(t *testing.T) {
	now := time.Now()
	for _, test := range []struct {
		cutoff, published time.Time
		want              string
	}{{time.Time{}, time.Time{}, ""}, {now, now, ""}, {now, now.Add(time.Second), "younger"}, {now, time.Time{}, "no date"}} {
		got, err := Cutoff{test.cutoff}.Obstacle(func() (time.Time, error) { return test.published, nil })
		if err != nil || (got == "") != (test.want == "") || !strings.Contains(got, test.want) {
			t.Errorf("%+v: got %q, %v", test, got, err)
		}
	}
}
