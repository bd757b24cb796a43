package gitea

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"unicode/utf16"
	"unicode/utf8"
)

// asciiJSON escapes all that is not ASCII in a request's JSON. Gitea 1.25 reads it in
// pieces, and spoils a character whose bytes lie in two.
type asciiJSON struct{ next http.RoundTripper }

func (a asciiJSON) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body == nil || request.Body == http.NoBody {
		return a.next.RoundTrip(request)
	}
	body, err := io.ReadAll(request.Body)
	if err := errors.Join(err, request.Body.Close()); err != nil {
		return nil, err
	}
	var escaped []byte
	for _, unit := range utf16.Encode(bytes.Runes(body)) {
		if unit < utf8.RuneSelf {
			escaped = append(escaped, byte(unit))
		} else {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	request = request.Clone(request.Context())
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(escaped)), nil }
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(escaped)), int64(len(escaped))
	return a.next.RoundTrip(request)
}
