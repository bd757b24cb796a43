package rest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/caulk-project/caulk/internal/forge"
	"github.com/caulk-project/caulk/internal/text"
)

const maxSummary = 2000

// CheckID makes an ID such as job/12.
func CheckID(kind string, numbers ...int64) string {
	for _, number := range numbers {
		kind += "/" + strconv.FormatInt(number, 10)
	}
	return kind
}

// CheckNumber returns a number of a check's ID, counted from 0, if it is of that kind.
func CheckNumber(check forge.Check, kind string, index int) (int64, bool) {
	parts := strings.Split(check.ID, "/")
	if parts[0] != kind || len(parts) <= index+1 {
		return 0, false
	}
	number, err := strconv.ParseInt(parts[index+1], 10, 64)
	return number, err == nil
}

// NoRerun is the error for a check that the forge does not run.
func NoRerun(check forge.Check) error {
	return fmt.Errorf("%w: it cannot run %q again; push a new commit", forge.ErrUnsupported, check.Name)
}

// Summary joins what a check says of itself, and the names of its failed steps.
func Summary(said string, failedSteps ...string) string {
	var lines []string
	if said = strings.TrimSpace(said); said != "" {
		lines = append(lines, text.Shorten(said, maxSummary))
	}
	for _, step := range failedSteps {
		lines = append(lines, "Failed step: "+step)
	}
	return strings.Join(lines, "\n")
}

// Latest keeps, of the items with one key, that with the highest ID.
func Latest[Item any, Key comparable](items []Item, identify func(Item) (key Key, id int64)) []Item {
	var kept []Item
	places := map[Key]int{}
	for _, item := range items {
		key, id := identify(item)
		place, seen := places[key]
		if !seen {
			places[key], kept = len(kept), append(kept, item)
		} else if _, keptID := identify(kept[place]); id > keptID {
			kept[place] = item
		}
	}
	return kept
}

// ByName sorts checks. Two workflows may have jobs of one name.
func ByName(checks []forge.Check) []forge.Check {
	slices.SortFunc(checks, func(a, b forge.Check) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Workflow, b.Workflow), cmp.Compare(a.ID, b.ID))
	})
	return checks
}
