package pypi

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"

	"golang.org/x/net/html"

	"github.com/caulk-project/caulk/internal/scan/pypi/pep"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/transfer"
)

const (
	maxPageBytes    = 64 << 20
	maxArchiveBytes = 4 << 30
)

// file is a wheel or source archive, as an index lists it.
type file struct {
	Filename string
	URL      string
	Hashes   struct{ SHA256 string }
	Python   pep.Constraint `json:"requires-python"`
	Yanked   yanked
	Uploaded string `json:"upload-time"`
}

// yanked is false, true or the reason in JSON.
type yanked bool

func (y *yanked) UnmarshalJSON(data []byte) error {
	*y = string(data) != "false" && string(data) != "null"
	return nil
}

func (f file) isWheel() bool { return strings.HasSuffix(f.Filename, ".whl") }

// version returns "" for a file that pip would not install.
func (f file) version(name string) string {
	for _, suffix := range []string{".whl", ".tar.gz", ".zip", ".tar.bz2", ".tgz"} {
		stem, ok := strings.CutSuffix(f.Filename, suffix)
		for i := 0; ok && i < len(stem); i++ {
			if stem[i] != '-' || pep.Normalize(stem[:i]) != name {
				continue
			}
			version := stem[i+1:]
			if f.isWheel() {
				version, _, _ = strings.Cut(version, "-")
			}
			if pep.IsVersion(version) {
				return version
			}
		}
	}
	return ""
}

func get(ctx context.Context, client *http.Client, address string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, secret.WithoutURL(err)
	}
	request.Header.Set("Accept", "application/vnd.pypi.simple.v1+json, text/html;q=0.5, */*;q=0.1")
	response, err := client.Do(request)
	return response, secret.WithoutURL(err)
}

// listFiles returns none if the index does not have the package.
func listFiles(ctx context.Context, client *http.Client, index *url.URL, name string) ([]file, error) {
	page := index.JoinPath(url.PathEscape(name), "/")
	response, err := get(ctx, client, page.String())
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusNotFound, http.StatusGone, http.StatusForbidden: // company indexes answer so for what their policy withholds
		return nil, nil
	default:
		return nil, fmt.Errorf("status %d", response.StatusCode)
	}
	data, err := io.ReadAll(transfer.Limit(response.Body, maxPageBytes))
	if err != nil {
		return nil, err
	}
	if response.Request != nil {
		page = response.Request.URL
	}
	return parsePage(page, data)
}

func parsePage(page *url.URL, data []byte) ([]file, error) {
	var listing struct{ Files []file }
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		listing.Files = linksIn(data)
	} else if err := json.Unmarshal(data, &listing); err != nil {
		return nil, fmt.Errorf("its page is not valid: %w", err)
	}
	var files []file
	for _, f := range listing.Files {
		link, err := page.Parse(f.URL)
		if err != nil {
			continue
		}
		if f.Filename == "" {
			f.Filename = path.Base(link.Path)
		}
		if sum, ok := strings.CutPrefix(strings.Replace(link.Fragment, "sha256-", "sha256=", 1), "sha256="); ok {
			f.Hashes.SHA256 = sum
		}
		if sum, err := hex.DecodeString(f.Hashes.SHA256); err != nil || len(sum) != sha256.Size {
			f.Hashes.SHA256 = ""
		}
		link.Fragment = ""
		f.URL = link.String()
		files = append(files, f)
	}
	return files, nil
}

func linksIn(page []byte) (files []file) {
	for tokens := html.NewTokenizer(bytes.NewReader(page)); tokens.Next() != html.ErrorToken; {
		token := tokens.Token()
		if token.Type != html.StartTagToken || token.Data != "a" {
			continue
		}
		var f file
		for _, attribute := range token.Attr {
			switch attribute.Key {
			case "href":
				f.URL = attribute.Val
			case "data-requires-python":
				f.Python = pep.Constraint(attribute.Val)
			case "data-upload-time":
				f.Uploaded = attribute.Val
			case "data-yanked":
				f.Yanked = true
			}
		}
		files = append(files, f)
	}
	return files
}

// hash returns the file's as pip spells it, and downloads the file if the index gives none.
func (f file) hash(ctx context.Context, client *http.Client) (string, error) {
	if f.Hashes.SHA256 != "" {
		return "sha256:" + strings.ToLower(f.Hashes.SHA256), nil
	}
	response, err := get(ctx, client, f.URL)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("status %d", response.StatusCode)
	}
	sum := sha256.New()
	if n, err := io.Copy(sum, io.LimitReader(response.Body, maxArchiveBytes)); err != nil || n == maxArchiveBytes {
		return "", fmt.Errorf("it was cut short after %d bytes", n)
	}
	return fmt.Sprintf("sha256:%x", sum.Sum(nil)), nil
}
