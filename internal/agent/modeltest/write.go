package modeltest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"
)

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func writeFailure(w http.ResponseWriter, p protocol, answer Answer) {
	if answer.RetryAfter > 0 {
		w.Header().Set("Retry-After", fmt.Sprint(int64(math.Ceil(answer.RetryAfter.Seconds()))))
	}
	if answer.RetryAfter%time.Second != 0 {
		w.Header().Set("Retry-After-Ms", fmt.Sprint(answer.RetryAfter.Milliseconds()))
	}
	writeJSON(w, answer.Status, p.failure(answer.Status, cmp.Or(answer.Text, http.StatusText(answer.Status), "Overloaded")))
}

func writeWhole(w http.ResponseWriter, p protocol, out outgoing, answer Answer) {
	switch {
	case answer.Cut:
		panic(http.ErrAbortHandler)
	case answer.ErrorEvent:
		writeFailure(w, p, Answer{Status: http.StatusInternalServerError})
	default:
		writeJSON(w, http.StatusOK, p.whole(out))
	}
}

func writeStream(w http.ResponseWriter, p protocol, out outgoing, answer Answer) {
	events := p.events(out)
	if answer.Cut || answer.ErrorEvent {
		events = events[:max(len(events)/2-1, 1)]
	}
	if answer.ErrorEvent {
		events = append(events, p.errorEvent())
	}
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	for i, e := range events {
		if e.name != "" {
			fmt.Fprintf(w, "event: %s\n", e.name)
		}
		data, verbatim := e.data.(string)
		if !verbatim {
			encoded, _ := json.Marshal(e.data)
			data = string(encoded)
		}
		fmt.Fprintf(w, "data: %s\n\n", data)
		// The last event leaves when the handler has returned, so that the next request cannot overlap this one.
		if i < len(events)-1 || answer.Cut {
			_ = http.NewResponseController(w).Flush()
		}
	}
	if answer.Cut {
		panic(http.ErrAbortHandler)
	}
}

// deltas splits s into small pieces, though never so many that a long text makes a slow test.
func deltas(s string) []string {
	var pieces []string
	for piece := range slices.Chunk([]rune(s), max(7, len(s)/64)) {
		pieces = append(pieces, string(piece))
	}
	return pieces
}
