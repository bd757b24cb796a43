package rest

import "fmt"

// maxPages ends a list that would go on for ever.
const maxPages = 1000

// Collect reads a list to its end, and converts each item. fetch is given each page's
// number, from 1, and says whether more follow. No address in an answer is followed.
func Collect[Item, Result any](convert func(*Item) Result, fetch func(page int) (items []*Item, more bool, err error)) ([]Result, error) {
	var all []Result
	for page := 1; page <= maxPages; page++ {
		items, more, err := fetch(page)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			if item != nil {
				all = append(all, convert(item))
			}
		}
		if !more {
			return all, nil
		}
	}
	return nil, fmt.Errorf("the forge's list has more than %d pages; ask for less, such as repositories by name", maxPages)
}

// Same is the conversion that keeps an item as it is.
func Same[Item any](item *Item) *Item { return item }
