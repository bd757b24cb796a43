package libfuzzer

import (
	"fmt"

	"github.com/caulk-project/caulk/internal/fuzz"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/tree"
)

// libFuzzer's own limits.
const (
	maxTokens     = 1 << 14
	maxTokenBytes = 64
)

// AddDictionary gives a harness a dictionary of tokens, if there are any.
func AddDictionary(box *sandbox.Sandbox, h *fuzz.Harness, tokens [][]byte) error {
	var dictionary []byte
	for _, token := range tokens[:min(len(tokens), maxTokens)] {
		if len(token) == 0 || len(token) > maxTokenBytes {
			continue
		}
		dictionary = append(dictionary, '"')
		for _, b := range token {
			dictionary = fmt.Appendf(dictionary, `\x%02x`, b)
		}
		dictionary = append(dictionary, "\"\n"...)
	}
	if dictionary == nil {
		return nil
	}
	name := "dictionaries/" + h.Name
	h.Options = append(h.Options, "-dict="+fuzz.ToolsDir+"/"+name)
	return box.PutIn(fuzz.ToolsDir, tree.Edits{name: tree.NewFile(tree.Regular, dictionary)})
}
