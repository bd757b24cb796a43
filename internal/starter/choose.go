package starter

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/starter/source"
	"github.com/caulk-project/caulk/internal/text"
)

const (
	maxCandidates = 8
	// maxTried bounds the time that a huge project's suggestions take.
	maxTried = 400
)

// isNamed takes a name with any number of its qualifiers, or after its file: src/a.c:parse.
func isNamed(function source.Function, wanted string) bool {
	wanted = strings.TrimPrefix(wanted, function.File+":")
	return function.Name == wanted || strings.HasSuffix(function.Name, "::"+wanted) || strings.HasSuffix(function.Name, "."+wanted)
}

// chooseHarness writes the harness of the first overload that can have one.
func chooseHarness(functions []source.Function, wanted string) (source.Harness, error) {
	wanted = strings.TrimPrefix(strings.TrimSuffix(strings.TrimSpace(wanted), "()"), "::")
	named := slices.DeleteFunc(slices.Clone(functions), func(f source.Function) bool { return !isNamed(f, wanted) })
	if len(named) == 0 {
		var names []string
		for _, function := range functions {
			names = append(names, function.Name)
		}
		if near := source.Nearest(text.Shorten(wanted, 200), names); len(near) > 0 {
			return source.Harness{}, fault.Input("the project has no function %q; did you mean %s?", wanted, strings.Join(near, ", "))
		}
		return source.Harness{}, fault.Input("the project has no function %q; %s", wanted, otherChoices(functions))
	}
	// A plain function is meant before a method of the same name.
	outermost := slices.MinFunc(named, func(a, b source.Function) int { return nesting(a) - nesting(b) })
	named = slices.DeleteFunc(named, func(f source.Function) bool { return outermost.Public && nesting(f) > nesting(outermost) })
	var refusal error
	var usable []source.Function
	var harnesses []source.Harness
	for _, function := range named[:min(len(named), maxTried)] {
		harness, err := function.Harness()
		if err != nil {
			refusal = cmp.Or(refusal, fmt.Errorf("%s (%s:%d): %w", function.Name, function.File, function.Line, err))
		} else if len(usable) == 0 || function.Public == usable[0].Public && !slices.ContainsFunc(harnesses, func(h source.Harness) bool { return h.Path == harness.Path }) {
			usable, harnesses = append(usable, function), append(harnesses, harness)
		}
	}
	if len(usable) == 0 {
		return source.Harness{}, fault.Input("cannot write a harness for %w\nwrite one by hand, or %s", refusal, otherChoices(functions))
	}
	if len(usable) == 1 {
		return harnesses[0], nil
	}
	var choices []string
	for _, function := range usable {
		choices = append(choices, function.File+":"+function.Name)
	}
	return source.Harness{}, fault.Input("%q names several functions; choose from %s", wanted, text.List(choices, maxCandidates))
}

func nesting(function source.Function) int {
	return strings.Count(function.Name, "::") + strings.Count(function.Name, ".")
}

func otherChoices(functions []source.Function) string {
	var names []string
	for _, function := range candidates(functions) {
		names = append(names, function.Name)
	}
	if len(names) == 0 {
		return "name a public function that takes bytes or a string"
	}
	return "choose another, such as " + strings.Join(names[:min(len(names), 3)], ", ")
}

// candidates returns the functions that likeliest read untrusted input, of those that can have a harness.
func candidates(functions []source.Function) []source.Function {
	type ranked struct {
		source.Function
		rank int
	}
	order := make([]ranked, len(functions))
	for i, function := range functions {
		order[i] = ranked{function, source.Promise(function.Name[strings.LastIndexAny(function.Name, ":.")+1:])}
		if function.Public {
			order[i].rank += 2
		}
	}
	slices.SortStableFunc(order, func(a, b ranked) int { return b.rank - a.rank })
	best := []source.Function{}
	for _, next := range order[:min(len(order), maxTried)] {
		if len(best) == maxCandidates || len(best) > 0 && next.rank < order[0].rank-2 {
			break
		}
		if _, err := next.Harness(); err == nil && !slices.ContainsFunc(best, func(f source.Function) bool { return f.Name == next.Name }) {
			best = append(best, next.Function)
		}
	}
	return best
}
