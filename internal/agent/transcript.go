package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/caulk-project/caulk/internal/agent/model"
	"github.com/caulk-project/caulk/internal/fault"
)

// EntryKind is what an Entry records.
type EntryKind string

// The kinds of entry.
const (
	// Task opens a transcript, with the system prompt and the brief.
	Task    EntryKind = "task"
	Replied EntryKind = "reply"
	// Answered is a tool call with its result.
	Answered EntryKind = "result"
	// Told is something that caulk said to the model, and Closing the last such thing.
	Told    EntryKind = "note"
	Closing EntryKind = "closing"
	// Compacted replaces the conversation with a summary of it.
	Compacted EntryKind = "compacted"
	// Used is spending outside the conversation: a request that failed, or the network.
	Used EntryKind = "spent"
)

// Entry is one line of a transcript. A session's whole state follows from its entries.
type Entry struct {
	Time   time.Time      `json:"time"`
	Kind   EntryKind      `json:"kind"`
	System string         `json:"system,omitempty"`
	Text   string         `json:"text,omitempty"`
	Reply  *model.Message `json:"reply,omitempty"`
	// Cut marks a reply that ran into its bound.
	Cut    bool          `json:"cut,omitempty"`
	Call   *model.Call   `json:"call,omitempty"`
	Result *model.Result `json:"result,omitempty"`
	// Ran means that the call got past the limits and the hook, and Accepted that it was a submission that is kept.
	Ran      bool `json:"ran,omitempty"`
	Accepted bool `json:"accepted,omitempty"`
	// Own marks a call to a tool of a coding agent's own, which caulk only counts and permits.
	Own bool `json:"own,omitempty"`
	// Round marks a submission that used up one of the task's rounds.
	Round bool `json:"round,omitempty"`
	// Final marks the result that ends the work, and Limit one that a limit made the last.
	Final bool   `json:"final,omitempty"`
	Limit *Limit `json:"limit,omitempty"`
	Spent Spent  `json:"spent,omitzero"`
}

// ReadTranscript returns the entries so far. It leaves out a last line that a kill cut short.
func ReadTranscript(file string) ([]Entry, error) {
	entries, _, err := readTranscript(file)
	return entries, err
}

func readTranscript(file string) (entries []Entry, whole int64, _ error) {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, nil
	}
	data = data[:bytes.LastIndexByte(data, '\n')+1]
	for line := range bytes.Lines(data) {
		var e Entry
		if json.Unmarshal(line, &e) != nil || (e.Kind == Task) != (len(entries) == 0) || e.Kind == Replied && e.Reply == nil || e.Kind == Answered && (e.Call == nil || e.Result == nil) {
			return entries, 0, fault.Input("%s is damaged at line %d; remove its directory to have that agent start again", file, len(entries)+1)
		}
		entries = append(entries, e)
	}
	return entries, int64(len(data)), err
}

func spentIn(entries []Entry) (spent Spent) {
	for _, e := range entries {
		spent = spent.Plus(e.Spent)
	}
	return spent
}

// transcript is open for more entries.
type transcript struct{ file *os.File }

func openTranscript(file string) (transcript, []Entry, error) {
	entries, whole, err := readTranscript(file)
	if err != nil {
		return transcript{}, nil, err
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return transcript{}, nil, err
	}
	return transcript{f}, entries, f.Truncate(whole)
}

// add returns once the entry is on the disk: it has been paid for.
func (t transcript) add(e Entry) error {
	encoder := json.NewEncoder(t.file)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(e); err != nil || e.Spent.Tokens.Total() == 0 {
		return err
	}
	return t.file.Sync()
}
