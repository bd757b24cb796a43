package egress

import (
	"bytes"
	"compress/gzip"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/secret"
)

const (
	maxErrorBodyBytes = 16 << 10
	maxFetchBytes     = 8 << 20 // of git's list of what it wants
)

// Only these headers cross. Others can change a request's method, path or user, or open a session.
const (
	requestHeaders  = "Accept Content-Encoding Content-Type Git-Protocol If-Modified-Since If-None-Match User-Agent"
	responseHeaders = "Cache-Control Content-Disposition Content-Type ETag Last-Modified Retry-After Vary X-Checksum-Md5 X-Checksum-Sha1"
)

// read is a request that the host makes for a sandbox.
type read struct {
	Registry
	target *url.URL
	// handsOver picks the redirects that the sandbox follows. A relay has none: the host follows them all.
	handsOver func(*url.URL) bool
}

func (rd read) isRelayed() bool { return rd.handsOver == nil }

// answer makes a read, and passes on all of the result but the credential.
func (g *Gate) answer(w http.ResponseWriter, r *http.Request, rd read) {
	entry := g.cache.entryFor(rd)
	if d, err := DestinationOf(rd.target); err == nil && g.reader.policy.DecideRequest(r.Method, rd.target).Allowed && entry.serve(w, r) {
		name, _ := rd.Below(rd.target)
		g.record(Decision{Destination: d.String(), Allowed: true, Reason: "a file that the host had read before", Request: r.Method + " " + shortPath(name)})
		return
	}
	response, err := g.fetch(r, rd)
	if err != nil {
		if rd.Insecure && rd.target.Scheme == "https" {
			panic(http.ErrAbortHandler) // go tries http next, but only if it got no answer
		}
		g.noteFailure(r.Context(), rd.URL.Host, err)
		writeFailure(w, err)
		return
	}
	defer response.Body.Close()
	if sent := response.Request.Header.Get("Authorization"); sent != "" { // a redirect can lead to another registry
		rd.Credential = secret.NewAuthorization(sent)
	}
	rd.copyHeaders(w.Header(), response)
	body, err := decoded(response)
	switch {
	case err != nil:
	case response.StatusCode == http.StatusOK:
		err = entry.fill(w, response, func(to io.Writer) error { return rd.Credential.Copy(to, body) })
	default:
		g.passOnStatus(w, r, rd, response.StatusCode, body)
	}
	if err != nil {
		g.noteFailure(r.Context(), rd.URL.Host, err)
		panic(http.ErrAbortHandler) // a cut download must not look whole
	}
}

func (g *Gate) fetch(r *http.Request, rd read) (*http.Response, error) {
	var body []byte
	if r.Method == http.MethodPost {
		var err error
		if body, err = io.ReadAll(http.MaxBytesReader(nil, r.Body, maxFetchBytes)); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(r.Context(), r.Method, rd.target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, secret.WithoutURL(err)
	}
	for name := range strings.FieldsSeq(requestHeaders) {
		for _, value := range r.Header.Values(name) {
			request.Header.Add(name, value)
		}
	}
	if request.Header.Set("Accept-Encoding", "identity"); r.Method != http.MethodHead && strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		request.Header.Set("Accept-Encoding", "gzip")
	}
	if rd.isRelayed() && rd.Credential.IsSet() { // otherwise RoundTrip decides, for each redirect anew
		request.Header.Set("Authorization", rd.Credential.Header())
	}
	client := http.Client{Transport: g.reader, CheckRedirect: func(next *http.Request, previous []*http.Request) error {
		if !rd.isRelayed() && (rd.handsOver(next.URL) || next.Method == http.MethodPost) {
			return http.ErrUseLastResponse
		}
		if !strings.HasPrefix(path.Clean(next.URL.Path)+"/", strings.TrimSuffix(rd.URL.Path, "/")+"/") {
			next.Header.Del("Authorization")
		}
		return secret.DropLoginOnRedirect(next, previous)
	}}
	response, err := client.Do(request) //nolint:gosec // the transport is the policy
	if err = secret.WithoutURL(err); err == nil {
		return response, nil
	}
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		err = fmt.Errorf("%w; add its authority to the system's, or to the file that SSL_CERT_FILE names", err)
	}
	if rd.Credential.IsIn(err.Error()) { // it can quote a malformed answer
		err = errors.New(rd.Credential.Scrub(err.Error()))
	}
	return nil, err
}

// isCompressed passes over a file that was asked for as it is: some servers
// call every .tar.gz compressed, and its checksum is of those bytes.
func isCompressed(response *http.Response) bool {
	asItIs := response.StatusCode == http.StatusOK && response.Request.Header.Get("Accept-Encoding") != "gzip" && strings.HasSuffix(response.Request.URL.Path, "gz")
	return !asItIs && strings.EqualFold(response.Header.Get("Content-Encoding"), "gzip")
}

// decoded returns the body in the form in which it can be searched for the credential.
func decoded(response *http.Response) (io.Reader, error) {
	if !isCompressed(response) {
		return response.Body, nil
	}
	body, err := gzip.NewReader(response.Body)
	if errors.Is(err, io.EOF) {
		return http.NoBody, nil
	}
	return body, err
}

func (rd read) copyHeaders(to http.Header, response *http.Response) {
	for name := range strings.FieldsSeq(responseHeaders) {
		if value := response.Header.Get(name); value != "" && !rd.Credential.IsIn(value) {
			to.Set(name, value)
		}
	}
	if next, err := response.Location(); err == nil && !rd.isRelayed() && !rd.Credential.IsIn(next.String()) {
		to.Set("Location", next.String())
	}
	if response.StatusCode == http.StatusOK && response.ContentLength >= 0 && !isCompressed(response) {
		to.Set("Content-Length", strconv.FormatInt(response.ContentLength, 10))
	}
}

func (g *Gate) passOnStatus(w http.ResponseWriter, r *http.Request, rd read, status int, body io.Reader) {
	data, _ := io.ReadAll(io.LimitReader(body, maxErrorBodyBytes+1))
	if len(data) > maxErrorBodyBytes {
		data = []byte(http.StatusText(status)) // a cut could fall within the credential
	}
	message := rd.Credential.Scrub(string(data))
	if base := strings.Trim(rd.URL.Path, "/"); base != "" && rd.isRelayed() { // some registries take a token there
		message = strings.ReplaceAll(message, "/"+base+"/", "/")
	}
	switch {
	case status == http.StatusUnauthorized:
		g.noteFailure(r.Context(), rd.URL.Host, rd.LoginError())
		http.Error(w, "caulk: "+rd.LoginError().Error(), status)
		return
	case isOutage(status):
		g.noteFailure(r.Context(), rd.URL.Host, fmt.Errorf("status %d", status))
	}
	if rd.isRelayed() {
		http.Error(w, message, status) // go shows only plain text
		return
	}
	w.WriteHeader(status)
	_, _ = io.WriteString(w, message)
}
