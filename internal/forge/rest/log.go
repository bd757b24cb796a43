package rest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"unicode/utf8"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/text"
)

const maxDownload = 1 << 30

// NoLog is the error for a check whose log is not the forge's.
func NoLog(check forge.Check) error {
	return fmt.Errorf("%w: it holds no log of %q; see the check's own page", forge.ErrUnsupported, check.Name)
}

// Log returns the end of the log at a path, which is escaped already.
func (c Client) Log(ctx context.Context, path string, check forge.Check) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.API.String()+path, nil)
	if err != nil {
		return "", err
	}
	response, err := c.send(request)
	if errors.Is(err, forge.ErrNotFound) { // it has expired, or the job never started
		return "", NoLog(check)
	}
	if err != nil {
		return "", fmt.Errorf("reading the log of %q: %w", check.Name, err)
	}
	defer response.Body.Close()
	end := text.NewTail(2 * forge.MaxLog) // so that the cut comes after the scrubbing
	size, err := io.Copy(end, io.LimitReader(response.Body, maxDownload+1))
	if err != nil {
		return "", fmt.Errorf("reading the log of %q: %w", check.Name, c.scrubError(err))
	}
	if size > maxDownload {
		return "", fmt.Errorf("%w: the log of %q is larger than %s; see the check's own page", forge.ErrUnsupported, check.Name, text.Amount(maxDownload))
	}
	log := c.scrub(string(end.Bytes()))
	start := max(0, len(log)-forge.MaxLog)
	for start > 0 && start < len(log) && !utf8.RuneStart(log[start]) {
		start++
	}
	return log[start:], nil
}
