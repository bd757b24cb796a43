// Package modeltest is a model's server for tests. It keeps to the providers'
// wire protocols, refuses what they refuse, and says what a test tells it to.
package modeltest

import (
	"net/http"
	"time"

	"github.com/caulk-project/caulk/internal/agent/model"
)

// Options are a server's rules. The zero value takes any key, model and length.
type Options struct {
	// Key and Model, if set, are the only ones accepted.
	Key, Model string
	// Window is how many tokens a prompt and its output bound may have together.
	Window int64
}

// Seen is a request as the server read it.
type Seen struct {
	Provider model.Provider
	Model    string
	Header   http.Header
	Body     []byte
	// Request has neighbouring messages from one side joined, as the services join them.
	Request model.Request
	// Refused is why the request never came to be answered, or "".
	Refused string
}

// Answer is what the model says. A Call without an ID is given one.
type Answer struct {
	Text     string
	Calls    []model.Call
	Thoughts []model.Thought
	Declined bool

	// Status, if set, fails the request, with Text as the message if there is any.
	Status     int
	RetryAfter time.Duration
	// Cut drops the connection halfway, and ErrorEvent sends an error there.
	Cut, ErrorEvent bool
	// Hang says nothing until the client goes away.
	Hang    bool
	NoUsage bool
}

// protocol is one wire format. To add one, list it in Start.
type protocol interface {
	provider() model.Provider
	key(http.Header) string
	// read decodes a request, and checks the rules that are this protocol's alone.
	read(header http.Header, body []byte) (incoming, error)
	// whole is the body of a reply that is not streamed.
	whole(outgoing) object
	events(outgoing) []event
	// failure is the body of an error, and the data of an error event.
	failure(status int, message string) object
	overflow(prompt, output, window int64) object
	errorEvent() event
}

type incoming struct {
	model             string
	request           model.Request
	stream, withUsage bool
	// cacheMarks are the numbers of messages after which the client asked for the prompt to be cached.
	cacheMarks []int
	// cachesAll means that every prefix is cached, unasked and for free.
	cachesAll bool
}

type outgoing struct {
	model.Reply
	id, model string
	withUsage bool
}

// object is JSON written by hand, so that the SDKs' own types are not what checks them.
type object = map[string]any

// event is a server-sent event. Data that is a string is sent as it is.
type event struct {
	name string
	data any
}

// ending picks a protocol's word for why the reply ended.
func (o outgoing) ending(cut, declined, calls, done string) string {
	switch {
	case o.Cut:
		return cut
	case o.Declined:
		return declined
	case len(o.Calls) > 0:
		return calls
	}
	return done
}
