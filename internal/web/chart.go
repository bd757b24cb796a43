package web

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/caulk-project/caulk/internal/fleet/store"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/text"
	"github.com/caulk-project/caulk/internal/view"
)

// A chart is drawn in a square of 100, which is stretched. Its labels are HTML, and so keep their size on a phone.
type chart struct {
	Label  string
	Layers []layer
	// Bands carry what the pointer shows, and Marks are moments.
	Bands, Marks []box
	// Y are the labels from the top down, and X from the left.
	Y, X []string
}

type layer struct{ Class, Area, Line string }

type box struct {
	Class, Title string
	X, Y, W, H   float64
}

func round(x float64) float64 { return math.Round(x*100) / 100 }

// scale returns a round top for a chart's values, and its labels.
func scale(most int) (float64, []string) {
	step := 1
	for unit := 1; 4*step < most; unit *= 10 {
		for _, multiple := range []int{1, 2, 3, 5} {
			if step = multiple * unit; 4*step >= most {
				break
			}
		}
	}
	labels := make([]string, 5)
	for i := range labels {
		labels[i] = humanize.Comma(int64((4 - i) * step))
	}
	return float64(4 * step), labels
}

func polyline(xs, ys []float64) string {
	points := make([]string, len(xs))
	for i := range xs {
		points[i] = fmt.Sprint(round(xs[i]), ",", round(ys[i]))
	}
	return strings.Join(points, " ")
}

func dayName(d store.Day) string {
	day, _ := time.Parse(time.DateOnly, d.Day)
	return day.Format("2 Jan")
}

// trendChart stacks the open findings, with the most severe at the bottom.
func trendChart(days []store.Day) chart {
	c := chart{Label: fmt.Sprintf("Open findings went from %d to %d", days[0].Total(), days[len(days)-1].Total()), X: []string{dayName(days[0]), "Today"}}
	if len(days) == 1 {
		days, c.X = []store.Day{days[0], days[0]}, []string{"The history begins today"}
	} else if len(days)%2 == 1 || len(days) > 20 {
		c.X = slices.Insert(c.X, 1, dayName(days[len(days)/2]))
	}
	var top float64
	top, c.Y = scale(slices.MaxFunc(days, func(a, b store.Day) int { return a.Total() - b.Total() }).Total())
	xs, floor, step := make([]float64, len(days)), slices.Repeat([]float64{100}, len(days)), 100/float64(len(days)-1)
	for i, d := range days {
		xs[i] = float64(i) * step
		c.Bands = append(c.Bands, box{X: round(xs[i] - step/2), W: round(step), Title: fmt.Sprintf("%s: %d open, %d critical, %d high", dayName(d), d.Total(), d.Critical, d.High)})
	}
	backwards := func(s []float64) []float64 {
		s = slices.Clone(s)
		slices.Reverse(s)
		return s
	}
	for _, severity := range severities() {
		roof := slices.Clone(floor)
		for i, d := range days {
			roof[i] -= 100 * float64(d.Of(severity)) / top
		}
		if !slices.Equal(roof, floor) {
			c.Layers = slices.Insert(c.Layers, 0, layer{severity.String(), polyline(xs, roof) + " " + polyline(backwards(xs), backwards(floor)), polyline(xs, roof)})
		}
		floor = roof
	}
	return c
}

func costChart(days []store.Day) (boxes []box) {
	const leastBars = 14
	most, width := slices.MaxFunc(days, func(a, b store.Day) int { return int(math.Copysign(1, a.Cost-b.Cost)) }).Cost, 100/float64(max(len(days), leastBars))
	for i, d := range days {
		if height := max(100*d.Cost/most, 3); d.Cost > 0 {
			boxes = append(boxes, box{X: round(100 - float64(len(days)-i)*width), Y: round(100 - height), W: round(width * 0.7), H: round(height), Title: dayName(d) + ": " + report.Money(d.Cost)})
		}
	}
	return boxes
}

// curveChart shows coverage over the time that was fuzzed, and when each bug was confirmed.
func curveChart(points []report.Point) chart {
	last := points[len(points)-1]
	c := chart{Label: fmt.Sprintf("Coverage reached %d", last.Coverage), X: []string{"0s", report.Elapsed(last.Fuzzed / 2), report.Elapsed(last.Fuzzed)}}
	var top float64
	top, c.Y = scale(slices.MaxFunc(points, func(a, b report.Point) int { return a.Coverage - b.Coverage }).Coverage)
	xs, ys, bugs := []float64{0}, []float64{100}, 0
	for i, p := range points {
		x := min(100*float64(p.Fuzzed)/float64(max(last.Fuzzed, 1)), 100)
		title := fmt.Sprintf("%s: coverage %d, %s executions, %s", report.Elapsed(p.Fuzzed), p.Coverage, text.Amount(p.Executions), text.Count(p.Bugs, "bug"))
		c.Bands = append(c.Bands, box{X: round(xs[i]), W: round(max(x-xs[i], 0)), Title: title})
		if xs, ys = append(xs, x), append(ys, 100-100*float64(p.Coverage)/top); p.Bugs > bugs {
			c.Marks, bugs = append(c.Marks, box{X: round(x), Y: round(ys[i+1])}), p.Bugs
		}
	}
	c.Layers = []layer{{"coverage", polyline(xs, ys) + " 100,100", polyline(xs, ys)}}
	return c
}

// shares divides a bar between the severities.
func shares(e store.Exposure) (boxes []box) {
	x := 0.0
	for _, severity := range severities() {
		if n := e.Of(severity); n > 0 {
			width := 100 * float64(n) / float64(e.Total())
			boxes, x = append(boxes, box{Class: severity.String(), X: round(x), W: round(width), Title: fmt.Sprint(n, " ", severity)}), x+width
		}
	}
	return boxes
}

// bars places each moment between the first and the last. A long pause, as before a resumption, counts as a short one.
func bars(moments []view.Moment) []box {
	const longestPause = 2000
	boxes, reached, skipped := make([]box, len(moments)), 0.0, 0.0
	for i, m := range moments {
		start := float64(m.Time.Sub(moments[0].Time).Milliseconds()) - skipped
		pause := max(start-reached-longestPause, 0)
		boxes[i], skipped = box{X: start - pause, W: float64(m.Duration)}, skipped+pause
		reached = max(reached, boxes[i].X+boxes[i].W, 1)
	}
	for i, b := range boxes {
		boxes[i] = box{X: round(min(100*max(b.X, 0)/reached, 99)), W: round(max(100*b.W/reached, 1))}
	}
	return boxes
}
