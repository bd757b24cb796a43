package advisory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/run"
	"github.com/caulk-project/caulk/internal/secret"
)

const (
	exportURL    = "https://osv-vulnerabilities.storage.googleapis.com"
	stallTimeout = 30 * time.Second
)

// fetchExport downloads one ecosystem of OSV's bulk export, unless it is unchanged.
func fetchExport(ctx context.Context, w io.Writer, have Origin, mirror, ecosystem string, emit run.Emit) (Origin, error) {
	base, login, err := secret.SplitURL(cmp.Or(mirror, exportURL))
	if err != nil || base.Scheme != "http" && base.Scheme != "https" {
		return Origin{}, fault.Input("the advisory mirror is not an http or https URL; for a folder, use `caulk db import`")
	}
	address := base.JoinPath(ecosystem, archiveName)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallTimeout, func() { cancel(fmt.Errorf("nothing arrived for %s", stallTimeout)) })
	defer stall.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return Origin{}, err
	}
	address.RawQuery = "" // it may hold a signature
	origin := Origin{Source: SourceOSV, Location: address.String()}
	if login.IsSet() {
		request.Header.Set("Authorization", login.BasicAuth())
	}
	if have.Location == origin.Location {
		for header, value := range map[string]string{"If-None-Match": have.ETag, "If-Modified-Since": have.LastModified} {
			if value != "" {
				request.Header.Set(header, value)
			}
		}
	}
	header, err := download(request, func(body io.Reader, total int64) error {
		meter := &meter{emit: emit, total: total, onData: func() { stall.Reset(stallTimeout) }}
		_, err := io.Copy(io.MultiWriter(w, meter), body)
		return err
	})
	switch {
	case errors.Is(err, errUnchanged) && have.Location == origin.Location:
		return have, err
	case errors.Is(err, errAbsent) && ecosystem != Go:
		return Origin{}, fmt.Errorf("%w for %s at %s", ErrNoData, ecosystem, origin.Location)
	case err != nil:
		return Origin{}, fmt.Errorf("downloading %s: %s; check the network, or name a mirror with advisories.url", origin.Location, cmp.Or(context.Cause(ctx), err).Error())
	}
	origin.ETag, origin.LastModified = header.Get("ETag"), header.Get("Last-Modified")
	return origin, nil
}

func download(request *http.Request, save func(body io.Reader, total int64) error) (http.Header, error) {
	client := http.Client{CheckRedirect: secret.DropLoginOnRedirect}
	response, err := client.Do(request)
	if err != nil {
		return nil, secret.WithoutURL(err)
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusNotModified:
		return nil, errUnchanged
	case response.StatusCode == http.StatusNotFound:
		return nil, errAbsent
	case response.StatusCode != http.StatusOK:
		return nil, errors.New("the server answered " + response.Status)
	case response.ContentLength > maxArchiveBytes:
		return nil, errTooLarge
	}
	return response.Header, save(response.Body, response.ContentLength)
}

var (
	errTooLarge = errors.New("it is larger than the limit of 8 GiB")
	errAbsent   = errors.New("the server answered 404 Not Found")
)

type meter struct {
	emit        run.Emit
	done, total int64
	onData      func()
}

func (m *meter) Write(p []byte) (int, error) {
	if m.done += int64(len(p)); m.done > maxArchiveBytes {
		return 0, errTooLarge
	}
	m.onData()
	m.emit.Send(run.Event{Kind: run.Progress, Done: m.done, Total: m.total})
	return len(p), nil
}
