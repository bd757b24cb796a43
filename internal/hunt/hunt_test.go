package hunt

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/crash"
	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/sandbox"
)

func TestBisectionFindsTheBoundary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 5000).Draw(t, "commits")
		withBug := rapid.IntRange(0, n).Draw(t, "with the bug")
		tooOld := rapid.IntRange(1, n).Draw(t, "first that is too old to build")
		broken := rapid.IntRange(-1, n).Draw(t, "one more that does not build")
		asked := 0
		at := func(i int) presence {
			switch {
			case i >= tooOld || i == broken:
				return untestable
			case i < withBug:
				return present
			}
			return absent
		}
		oldest, free, _ := oldestWithBug(n, func(i int) (presence, error) { asked++; return at(i), nil })
		if oldest >= 0 && at(oldest) != present || free < n && at(free) != absent || asked > 80 {
			t.Fatalf("between %d and %d, after %d builds", oldest, free, asked)
		}
		if isClear := broken < 0 || broken > withBug; isClear && withBug < tooOld && (oldest != withBug-1 || free != withBug) {
			t.Fatalf("between %d and %d", oldest, free)
		}
	})
}

func shrunk(data []byte, crashes func([]byte) bool) []byte {
	small, _ := shrink(data, func(candidates [][]byte) (int, int, error) {
		return slices.IndexFunc(candidates, crashes), len(candidates), nil
	})
	return small
}

func TestShrinkKeepsOnlyWhatMatters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		filler := rapid.SliceOfN(rapid.ByteRange('a', 'z'), 0, 400)
		data := slices.Concat(filler.Draw(t, "head"), []byte("<"), filler.Draw(t, "middle"), []byte(">"), filler.Draw(t, "tail"))
		if got := shrunk(data, func(d []byte) bool { return bytes.Contains(d, []byte("<")) && bytes.Contains(d, []byte(">")) }); string(got) != "<>" {
			t.Fatalf("got %q", got)
		}
	})
	counted := append([]byte{200}, make([]byte, 200)...)
	if got := shrunk(counted, func(d []byte) bool { return len(d) > 0 && d[0] > 16 && int(d[0]) == len(d)-1 }); len(got) != 18 {
		t.Errorf("a length and its value shrink to %d bytes", len(got))
	}
}

func TestTimeGoesToHarnessesThatGain(t *testing.T) {
	c := &campaign{length: time.Hour, jobs: 2}
	for _, h := range []*contender{{stale: true}, {}, {stale: true, focused: true}, {failure: sandbox.Failure{}}} {
		h.Name = fmt.Sprint(len(c.contenders))
		c.contenders = append(c.contenders, h)
	}
	given := map[string]time.Duration{}
	for range 800 {
		h, length := c.next(time.Hour)
		given[h.Name] += length
	}
	if given["1"] != 4*given["0"] || given["2"] != 3*given["0"] || given["3"] != 0 {
		t.Errorf("the shares are %v", given)
	}
	if h, length := c.next(3 * time.Second); h == nil || length != 3*time.Second {
		t.Errorf("the last session takes %s", length)
	}
}

func TestInboxBoundsAFlood(t *testing.T) {
	in := newInbox()
	for range 100_000 {
		in.put(fuzz.Harness{}, fuzz.Find{Sign: "shallow", Output: []byte("report")})
	}
	if len(in.waiting) > 8 {
		t.Errorf("%d finds of one place wait", len(in.waiting))
	}
	large := make([]byte, 1<<20)
	for i := range 1000 {
		in.put(fuzz.Harness{}, fuzz.Find{Sign: fmt.Sprint(i), Entry: large})
	}
	if in.bytes > maxWaitingBytes || len(in.waiting) < 50 {
		t.Errorf("%d finds of %d bytes wait", len(in.waiting), in.bytes)
	}
}

func TestKnownBugs(t *testing.T) {
	bug := report.Bug{ID: "0a1b2c3d", Crash: crash.Crash{Function: "example.com/lib.(*Reader).Next.func1", Report: crash.Report{Kind: "heap-buffer-overflow"}}}
	for entry, want := range map[config.KnownBug]bool{
		{Words: "Next"}: true, {Words: "lib.(*Reader).Next"}: true, {Words: "bug 0a1b2c3d, see the tracker"}: true, {ID: "0A1B2C3D"}: true,
		{Words: "buffer-overflow in Next(), reported"}: true, {Function: "Next", Kind: "Heap-Buffer-Overflow"}: true,
		{Words: "ext"}: false, {Words: "NextLine"}: false, {Words: "heap-use-after-free in Next"}: false, {Function: "Next", Kind: "timeout"}: false,
		{Words: "heap-buffer-overflow"}: false, {ID: "ffffffff"}: false,
	} {
		if got := knownAs([]config.KnownBug{entry}, bug); got != "" != want {
			t.Errorf("%+v gives %q", entry, got)
		}
	}
}
