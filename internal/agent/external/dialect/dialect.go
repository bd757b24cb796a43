// Package dialect reads a request that a program in a sandbox wrote for its
// model, and writes the reply. Nothing is passed on as it came: the types here
// are the list of what gets through, and what they have no field for is dropped.
package dialect

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/caulk-project/caulk/internal/agent/model"
)

// Terms are what the host decides about a request.
type Terms struct {
	Endpoint model.Endpoint
	// Offers picks the tools that the model is told of, among those that the program itself would run.
	Offers func(tool string) bool
	// Results replace what the program says of these calls.
	Results map[string]model.Result
	// Closing, if set, is told to the model, which may then make no call.
	Closing string
}

// Request is a program's request in one of the protocols.
type Request interface {
	// Confine holds it to the terms. It is called once, before the rest.
	Confine(Terms)
	// Written asks for a stream of at most maxOutput tokens.
	Written(maxOutput int64) model.Written
	// Answer writes a reply in the form that the program asked for. The ID is unique in the conversation, and each call's input is an object.
	Answer(w http.ResponseWriter, id string, reply model.Reply)
}

// Read decodes a request.
func Read(route model.Route, header http.Header, body []byte) (Request, error) {
	var request Request
	switch route {
	case model.Messages:
		request = &messagesRequest{betas: harmlessBetas(header)}
	case model.Chat:
		request = &chatRequest{}
	case model.Responses:
		request = &responsesRequest{}
	}
	return request, json.Unmarshal(body, request)
}

// Refuse writes an error in a form that the clients of every protocol read, and do not retry.
func Refuse(w http.ResponseWriter, status int, err error) {
	type detail struct {
		Type    string `json:"type"`
		Code    string `json:"code,omitempty"`
		Message string `json:"message"`
	}
	said := detail{Type: "invalid_request_error", Message: err.Error()}
	if failure, _ := errors.AsType[model.Error](err); failure.Trouble == model.TooLong { // the words that make a program compact
		said.Code, said.Message = "context_length_exceeded", "prompt is too long: "+said.Message
	}
	writeJSON(w, status, struct {
		Type  string `json:"type"`
		Error detail `json:"error"`
	}{"error", said})
}

// atMost is the bound of a request that may have asked for none.
func atMost(asked, allowed int64) int64 { return min(cmp.Or(max(asked, 0), allowed), allowed) }

func encode(value any) []byte {
	encoded, _ := json.Marshal(value) // every raw part was decoded, or checked, before
	return encoded
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encode(body)) // a program that has gone asks again
}

// writeEvent writes one server-sent event, whose name may be empty.
func writeEvent(w http.ResponseWriter, name string, data []byte) {
	w.Header().Set("Content-Type", "text/event-stream")
	if name != "" {
		fmt.Fprintf(w, "event: %s\n", name)
	}
	fmt.Fprintf(w, "data: %s\n\n", data)
}

// ending picks a protocol's word for why a reply ended.
func ending(reply model.Reply, calls, cut, done string) string {
	switch {
	case len(reply.Calls) > 0:
		return calls
	case reply.Cut:
		return cut
	}
	return done
}
