package egress

import (
	"context"
	"errors"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnAnswerIsKeptBrieflyAndAFailureNotAtAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		asked := byte(0)
		resolve := remembering(func(context.Context, string) ([]netip.Addr, error) {
			if asked++; asked == 1 {
				return nil, errors.New("lost")
			}
			return []netip.Addr{netip.AddrFrom4([4]byte{192, 0, 2, asked})}, nil
		})
		_, _ = resolve(t.Context(), "a")
		for _, want := range []string{"192.0.2.2", "192.0.2.2", "192.0.2.3"} {
			got, err := resolve(t.Context(), "a")
			if err != nil || got[0].String() != want {
				t.Fatalf("got %v, %v; want %s", got, err, want)
			}
			clear(got)
			time.Sleep(answerLife / 2)
		}
	})
}
