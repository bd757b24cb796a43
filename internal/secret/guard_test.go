package secret

import (
	"errors"
	"strings"
	"testing"
	"testing/iotest"
)

func TestCopyStopsBeforeAnySpellingOfTheCredential(t *testing.T) {
	const password = "correct/horse+battery"
	login := NewLogin("builder", password)
	for _, form := range []string{password, "correct%2Fhorse%2Bbattery", "Y29ycmVjdC9ob3JzZStiYXR0ZXJ5", login.BasicAuth()[6:]} {
		var out strings.Builder
		err := login.Authorization().Copy(&out, iotest.OneByteReader(strings.NewReader(strings.Repeat(".", 100)+form+".")))
		if !errors.Is(err, ErrEchoed) || strings.Trim(out.String(), ".") != "" || login.Authorization().Scrub(form) != Placeholder {
			t.Errorf("%s: wrote %q, %v", form, out.String(), err)
		}
	}
	honest := strings.Repeat("builder admin ", 10_000)
	for _, a := range []Authorization{{}, login.Authorization(), NewLogin("builder", "admin").Authorization()} {
		var out strings.Builder
		if err := a.Copy(&out, iotest.DataErrReader(strings.NewReader(honest))); err != nil || out.String() != honest {
			t.Errorf("copied %d of %d bytes: %v", out.Len(), len(honest), err)
		}
	}
}
