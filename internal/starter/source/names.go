package source

import (
	"cmp"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/text"
)

var wordPattern = text.Pattern(`[A-Z]?[a-z]+|[A-Z]+`)
var acronymEnd = text.Pattern(`([A-Z])([A-Z][a-z])`)

// Words splits an identifier, in any convention, into lower-case words.
func Words(identifier string) []string {
	words := wordPattern().FindAllString(acronymEnd().ReplaceAllString(identifier, "${1}_$2"), -1)
	for i, word := range words {
		words[i] = strings.ToLower(word)
	}
	return words
}

// Vocabulary is a set of lower-case words, separated by spaces.
type Vocabulary string

// Has reports whether word is in the vocabulary.
func (v Vocabulary) Has(word string) bool {
	return word != "" && strings.Contains(" "+string(v)+" ", " "+word+" ")
}

// In reports whether identifier has a word of the vocabulary.
func (v Vocabulary) In(identifier string) bool { return slices.ContainsFunc(Words(identifier), v.Has) }

const (
	parsing   Vocabulary = "parse decode deserialize unmarshal load loads loadb uncompress decompress inflate unpack unescape tokenize lex"
	reading   Vocabulary = "read scan from expand validate valid verify compile eval execute process feed split minify"
	producing Vocabulary = "set add get free print write dump has is delete remove replace"
	// Places are parameters that name a file or a command, which must not be random.
	Places Vocabulary = "file filename fname filepath path pathname dir dirname directory"
)

// What a name promises, from the least to the most.
const (
	Producer = iota
	Neutral
	Reader
	Parser
)

// Promise says how much a function's name suggests that it reads untrusted input.
func Promise(function string) int {
	switch {
	case parsing.In(function):
		return Parser
	case producing.In(function):
		return Producer
	case reading.In(function):
		return Reader
	}
	return Neutral
}

// Nearest returns the few names that are spelt most like wanted.
func Nearest(wanted string, names []string) []string {
	likeness := map[string]float64{}
	var near []string
	for _, name := range names {
		if _, seen := likeness[name]; !seen {
			if likeness[name] = sharedPairs(wanted, name[strings.LastIndexAny(name, ":.")+1:]); likeness[name] >= 0.5 {
				near = append(near, name)
			}
		}
	}
	slices.SortStableFunc(near, func(a, b string) int { return cmp.Compare(likeness[b], likeness[a]) })
	return near[:min(len(near), 3)]
}

// sharedPairs is the share of adjacent letters that two names have in common.
func sharedPairs(a, b string) float64 {
	a, b = " "+strings.ToLower(a)+" ", " "+strings.ToLower(b)+" "
	shared := 0
	for i := range len(a) - 1 {
		if strings.Contains(b, a[i:i+2]) {
			shared++
		}
	}
	return 2 * float64(shared) / float64(len(a)+len(b)-2)
}
