package dockerfile

const maxAligned = 1024

type class int

const (
	other class = iota
	letter
	digit
)

func classOf(c byte) class {
	switch {
	case '0' <= c && c <= '9':
		return digit
	case 'a' <= c|0x20 && c|0x20 <= 'z':
		return letter
	}
	return other
}

// share divides want among the pieces of v, by the cheapest way to edit the one into the other.
func share(v Value, want string) []string {
	pieces := v.pieces()
	if len(pieces) == 1 {
		return []string{want}
	}
	var owner []int // the piece of each byte
	for i, piece := range pieces {
		for range piece.Len() {
			owner = append(owner, i)
		}
	}
	a := alignment{v, want}
	cost := a.costs()
	shares := make([]string, len(pieces))
	for i, j := 0, 0; j < len(want); {
		switch {
		case i < v.Len() && cost[i][j] == a.swap(i, j)+cost[i+1][j+1]:
			shares[owner[i]] += want[j : j+1]
			i, j = i+1, j+1
		case i < v.Len() && cost[i][j] == a.change(i)+cost[i+1][j]:
			i++
		default:
			shares[owner[a.host(i)]] += want[j : j+1]
			j++
		}
	}
	return shares
}

type alignment struct {
	Value
	want string
}

// costs returns, for each i and j, the cost of editing the text from i on into want from j on.
func (a alignment) costs() [][]int {
	n, m := a.Len(), len(a.want)
	cost := make([][]int, n+1)
	for i := n; i >= 0; i-- {
		cost[i] = make([]int, m+1)
		for j := m; j >= 0; j-- {
			switch {
			case i < n && j < m:
				cost[i][j] = min(a.swap(i, j)+cost[i+1][j+1], a.change(i)+cost[i+1][j], a.insert(i)+cost[i][j+1])
			case i < n:
				cost[i][j] = a.change(i) + cost[i+1][j]
			case j < m:
				cost[i][j] = a.insert(i) + cost[i][j+1]
			}
		}
	}
	return cost
}

// change is the cost of losing the byte at i. Punctuation holds the parts apart, so it costs more.
// Whether a byte can be edited does not count: the text around a build argument must not make up for it.
func (a alignment) change(i int) int {
	if classOf(a.text[i]) == other {
		return 8
	}
	return 2
}

func (a alignment) swap(i, j int) int {
	if a.text[i] == a.want[j] {
		return 0
	}
	return a.change(i)
}

func (a alignment) insert(i int) int {
	if classOf(a.text[a.host(i)]) == digit {
		return 2
	}
	return 3
}

// host returns the byte whose piece takes what is inserted before i: the neighbour most like a number.
func (a alignment) host(i int) int {
	if i == 0 || i < a.Len() && classOf(a.text[i]) > classOf(a.text[i-1]) {
		return i
	}
	return i - 1
}
