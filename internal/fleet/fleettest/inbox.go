package fleettest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"

	"github.com/caulk-project/caulk/internal/disk"
)

// Inbox takes notices, and adds each to a file as a line. At /slack it keeps to
// the rules of Slack's incoming webhooks; at any other path it takes any JSON.
type Inbox struct {
	*httptest.Server
	File string

	mu sync.Mutex
}

// StartInbox must be closed.
func StartInbox(file string) *Inbox {
	i := &Inbox{File: file}
	i.Server = httptest.NewServer(http.HandlerFunc(i.take))
	return i
}

func (i *Inbox) take(w http.ResponseWriter, r *http.Request) {
	const mostBlocks, mostCharacters = 50, 3000
	var message struct {
		Text   string
		Blocks []struct {
			Type string
			Text struct{ Type, Text string }
		}
	}
	body, err := io.ReadAll(r.Body)
	refusal := ""
	if err != nil || r.Method != http.MethodPost || json.Unmarshal(body, &message) != nil {
		refusal = "invalid_payload"
	} else if r.URL.Path == "/slack" && message.Text == "" && message.Blocks == nil {
		refusal = "no_text"
	}
	for n, block := range message.Blocks {
		if length := len([]rune(block.Text.Text)); n >= mostBlocks || block.Type != "section" || length == 0 || length > mostCharacters || block.Text.Type != "plain_text" && block.Text.Type != "mrkdwn" {
			refusal = "invalid_blocks"
		}
	}
	if refusal != "" {
		http.Error(w, refusal, http.StatusBadRequest)
		return
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	known, _ := os.ReadFile(i.File)
	if err := disk.Write(i.File, append(append(known, body...), '\n')); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	fmt.Fprint(w, "ok")
}
