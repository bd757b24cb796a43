package pypi

import "slices"

// graph maps each node to those that it needs.
type graph map[string][]string

// ways holds the parent of each node on a shortest way from some start.
type ways map[string]string

// reach adds all that the starts lead to, and that has no way yet.
func (w ways) reach(g graph, starts []string) {
	var queue []string
	visit := func(parent string, nodes []string) {
		for _, node := range nodes {
			if _, seen := w[node]; !seen {
				w[node], queue = parent, append(queue, node)
			}
		}
	}
	for visit("", starts); len(queue) > 0; queue = queue[1:] {
		visit(queue[0], g[queue[0]])
	}
}

// to returns the way to a node, from its start. It is nil if there is none, or none that anybody would read.
func (w ways) to(node string) []string {
	const longest = 64
	var way []string
	for _, known := w[node]; known; _, known = w[node] {
		if way, node = append(way, node), w[node]; len(way) > longest {
			return nil
		}
	}
	slices.Reverse(way)
	return way
}
