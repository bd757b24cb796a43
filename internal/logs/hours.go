package logs

import (
	"fmt"
	"slices"
	"time"
)

// hourly counts each hour's requests, and under each route its failures.
type hourly map[string]map[int64]*hour

type hour struct {
	count int
	first Line
}

const mostHours, mostFailingRoutes = 24 * 400, 100

func (h hourly) add(l Line) {
	for _, route := range []string{"", l.Route} {
		if route != "" && l.Status < 500 || h[route] == nil && len(h) > mostFailingRoutes {
			continue
		} else if h[route] == nil {
			h[route] = map[int64]*hour{}
		}
		at := l.Time.Unix() / 3600
		if h[route][at] == nil && len(h[route]) < mostHours {
			h[route][at] = &hour{first: Line{File: l.File, Line: l.Line, Time: l.Time}}
		}
		if h[route][at] != nil {
			h[route][at].count++
		}
	}
}

// anomalies are the hours far above nearly all others. Each route has at most its worst.
func (h hourly) anomalies() (found []Anomaly) {
	const leastHours, leastCount, factor = 12, 20, 4
	for route, hours := range h {
		counts, worst, at := make([]int, max(len(h[""])-len(hours), 0)), &hour{}, int64(0)
		for number, one := range hours {
			if counts = append(counts, one.count); one.count > worst.count || one.count == worst.count && number < at {
				worst, at = one, number
			}
		}
		slices.Sort(counts)
		if usual := counts[len(counts)*9/10]; len(counts) >= leastHours && worst.count >= leastCount && worst.count > factor*usual {
			a := Anomaly{Score: 1.5, Route: route, First: time.Unix(at*3600, 0).UTC(), Last: time.Unix(at*3600+3599, 0).UTC(), Requests: worst.count, Lines: []Line{worst.first}}
			if a.Reasons = []string{fmt.Sprintf("%d requests came in this hour, and a busy one has %d", worst.count, usual)}; route != "" {
				a.Score, a.Reasons = 3, []string{fmt.Sprintf("%d requests failed in this hour, and a bad one has %d", worst.count, usual)}
			}
			found = append(found, a)
		}
	}
	return found
}
