package words

import "testing"

func depthOf(data []byte) (depth int) {
	for _, b := range data[:min(len(data), 64)] {
		if b == '(' {
			depth++
		} else if b == ')' && depth > 0 {
			depth--
		}
	}
	return depth
}

func FuzzWords(f *testing.F) {
	f.Add([]byte("(let a)"))
	f.Fuzz(func(_ *testing.T, data []byte) { depthOf(data) })
}
