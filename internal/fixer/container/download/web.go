package download

import (
	"context"
	"crypto/md5"  //nolint:gosec // to renew the checks that a Dockerfile has
	"crypto/sha1" //nolint:gosec // likewise
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/caulk-project/caulk/internal/fixer"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/transfer"
)

const (
	maxFileBytes = 1 << 30
	maxPageBytes = 32 << 20
	fileTimeout  = 10 * time.Minute
	pageTimeout  = time.Minute
)

// Web fetches releases, and remembers what it learns of each file. It is not for concurrent use.
type Web struct {
	Client *http.Client

	assets map[string]*asset
}

// asset is what a URL serves. It is nil if the server has no such file.
type asset struct {
	sums     sums
	programs []program
}

// sums are a file's checksums in hexadecimal, by their length.
type sums map[int]string

// copySumming copies at most maxFileBytes.
func copySumming(w io.Writer, r io.Reader) (sums, int64, error) {
	hashes := []hash.Hash{md5.New(), sha1.New(), sha256.New(), sha512.New384(), sha512.New()} //nolint:gosec // as above
	writers := []io.Writer{w}
	for _, h := range hashes {
		writers = append(writers, h)
	}
	size, err := io.Copy(io.MultiWriter(writers...), io.LimitReader(r, maxFileBytes+1))
	if size > maxFileBytes {
		err = errors.New("it is larger than 1 GiB")
	}
	all := sums{}
	for _, h := range hashes {
		all[2*h.Size()] = hex.EncodeToString(h.Sum(nil))
	}
	return all, size, err
}

// get hands the answer to read, if there is such a file. The server's failures are refusals.
func (w *Web) get(ctx context.Context, address string, timeout time.Duration, read func(*http.Response) error) error {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(limited, http.MethodGet, address, nil)
	if err != nil {
		return fixer.Refuse("%s cannot be fetched", shown(address))
	}
	request.Header.Set("Accept-Encoding", "identity") // a checksum is of the bytes as they are stored
	response, err := w.Client.Do(request)
	if err == nil {
		defer response.Body.Close()
		switch status := response.StatusCode; {
		case status == http.StatusOK:
			err = read(response)
		case status == http.StatusTooManyRequests || response.Header.Get("X-Ratelimit-Remaining") == "0":
			err = errors.New("its server's rate limit is used up; try again later")
		case status == http.StatusNotFound || status == http.StatusGone || status == http.StatusForbidden: // as storage buckets say it
			return nil
		default:
			err = errors.New("its server answered " + response.Status)
		}
	}
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return fixer.Refuse("%s cannot be fetched: %s", shown(address), secret.WithoutURL(err))
}

// page returns a small file, or nil if there is none.
func (w *Web) page(ctx context.Context, address string) (body []byte, header http.Header, err error) {
	err = w.get(ctx, address, pageTimeout, func(response *http.Response) (err error) {
		body, err = io.ReadAll(transfer.Limit(response.Body, maxPageBytes))
		header = response.Header
		return err
	})
	return body, header, err
}

func (w *Web) asset(ctx context.Context, address string) (*asset, error) {
	if a, known := w.assets[address]; known {
		return a, nil
	}
	var a *asset
	err := w.withTemp(func(file *os.File) error {
		return w.get(ctx, address, fileTimeout, func(response *http.Response) error {
			all, size, err := copySumming(file, response.Body)
			if err != nil {
				return err
			}
			a = &asset{sums: all}
			a.programs, err = w.programsIn(file, size, all)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	if w.assets == nil {
		w.assets = map[string]*asset{}
	}
	w.assets[address] = a
	return a, nil
}

func (w *Web) withTemp(use func(*os.File) error) error {
	file, err := os.CreateTemp("", "caulk-release-")
	if err != nil {
		return err
	}
	defer file.Close()
	if err := os.Remove(file.Name()); err != nil { // now, so that no crash leaves it behind
		return err
	}
	return use(file)
}
