// Package replay starts a throw-away copy of a web application in a sandbox with no network, sends it
// logged requests, and judges its answers. A request has no field for an address, and no redirect is followed.
package replay

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/caulk-project/caulk/internal/logs"
)

const (
	maxAnswerBytes = 4 << 20
	answerTimeout  = 20 * time.Second
)

// Request is one to be sent, as the user whom the log names.
type Request struct {
	// Line is where it was logged, with the status Logged. A control has neither.
	Line   string `json:"line,omitempty"`
	Logged int    `json:"logged_status,omitempty"`
	Method string `json:"method"`
	Target string `json:"target"`
	User   string `json:"user,omitempty"`
	Body   string `json:"body,omitempty"`
	// Supplied means that the log lacked Body.
	Supplied bool `json:"body_supplied,omitempty"`
}

// Of returns a logged request.
func Of(l logs.Line) Request {
	return Request{Line: l.Ref(), Logged: l.Status, Method: l.Method, Target: l.Target, User: l.User, Body: l.Body}
}

func (r Request) String() string { return r.Method + " " + r.Target }

func (r Request) isOdd() bool { return logs.Line{Target: r.Target, Body: r.Body}.Sign() != "" }

// Check refuses what is not a request for a path.
func (r Request) Check() error {
	if !logs.IsMethod(r.Method) || r.Method == http.MethodConnect || !strings.HasPrefix(r.Target, "/") || !httpguts.ValidHeaderFieldValue(r.User) {
		return errors.New("only a request for a path that begins with / can be replayed")
	}
	return nil
}

// Answer is what came back. Its Status is 0 if nothing did.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// write spells the request out itself, since a client would tidy the very target that matters.
func (r Request) write(w io.Writer, headers map[string]string, cookies []string) error {
	var target strings.Builder
	for _, c := range []byte(r.Target) {
		if c <= ' ' || c >= 0x7f {
			fmt.Fprintf(&target, "%%%02X", c)
		} else {
			target.WriteByte(c)
		}
	}
	header := http.Header{"Host": {"localhost"}, "User-Agent": {"caulk"}, "Accept": {"*/*"}}
	if r.Body != "" {
		header.Set("Content-Type", map[bool]string{true: "application/json", false: "application/x-www-form-urlencoded"}[strings.ContainsAny(r.Body[:1], "{[")])
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if value := headers[name]; r.User != "" || !strings.Contains(value, "{user}") {
			header.Set(name, strings.ReplaceAll(value, "{user}", r.User))
		}
	}
	if len(cookies) > 0 {
		header.Set("Cookie", strings.Join(append(cookies, header.Values("Cookie")...), "; "))
	}
	header.Set("Connection", "close")
	header.Set("Content-Length", fmt.Sprint(len(r.Body)))
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "%s %s HTTP/1.1\r\n", r.Method, &target)
	err := header.Write(out)
	fmt.Fprint(out, "\r\n", r.Body)
	return cmp.Or(err, out.Flush())
}

func (r Request) exchange(conn net.Conn, headers map[string]string, cookies []string) Answer {
	_ = conn.SetDeadline(time.Now().Add(answerTimeout))
	_ = r.write(conn, headers, cookies)                                                                                          // a server may answer before it has read all
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, 2*maxAnswerBytes)), &http.Request{Method: r.Method}) //nolint:bodyclose // closing would read the rest
	if err != nil {
		return Answer{}
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes)) // what came before a break counts
	return Answer{response.StatusCode, response.Header, body}
}

// Respelt returns the same request in other spellings, which a patch that knows only the logged one would let through.
func (r Request) Respelt() (others []Request) {
	path, query, hasQuery := strings.Cut(r.Target, "?")
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		if name, value, found := strings.Cut(pair, "="); found {
			plain, err := url.QueryUnescape(value)
			if err != nil {
				continue
			}
			pairs[i] = name + "=" + strings.ReplaceAll(strings.TrimSuffix(" "+fmt.Sprintf("% x", plain), " "), " ", "%")
		}
	}
	targets := []string{
		path + "?caulk=1&" + query, strings.Replace(r.Target, "..", "./..", 1), strings.NewReplacer("%20", "%20%20", "+", "++").Replace(r.Target),
	}
	if hasQuery {
		targets = append(targets, path+"?"+strings.Join(pairs, "&"), path+"?"+strings.ToLower(query))
	}
	for _, target := range slices.Compact(slices.Sorted(slices.Values(targets))) {
		if target != r.Target {
			others = append(others, Request{Method: r.Method, Target: target, User: r.User, Body: r.Body})
		}
	}
	return others
}
