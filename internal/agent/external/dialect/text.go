package dialect

import (
	"encoding/json"
	"strings"
)

// leftOut stands for content that is not text. An image or a document may be a URL, and its size says little about its cost.
const leftOut = "[caulk passes on only text]"

// plainText is content: a string, or parts of which only the text is kept.
type plainText string

func (p *plainText) UnmarshalJSON(data []byte) error {
	if data[0] == '{' { // the result of a provider's own tool
		*p = leftOut
		return nil
	} else if data[0] != '[' {
		return json.Unmarshal(data, (*string)(p))
	}
	var parts []struct{ Type, Text string }
	err := json.Unmarshal(data, &parts)
	texts := make([]string, len(parts))
	for i, part := range parts {
		if texts[i] = part.Text; !strings.HasSuffix(part.Type, "text") {
			texts[i] = leftOut
		}
	}
	*p = plainText(strings.Join(texts, "\n\n"))
	return err
}
