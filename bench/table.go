package main

import (
	"fmt"
	"strings"
	"time"
)

// goal bounds a ratio. The zero goal is for a row that only informs.
type goal struct{ most, least float64 }

func atMost(ratio float64) goal  { return goal{most: ratio} }
func atLeast(ratio float64) goal { return goal{least: ratio} }

var (
	// flat is for what must not grow with the input, and leaves room for noise.
	flat = atMost(1.2)
	// linear is for ten times the input.
	linear = atMost(10)
)

func (g goal) judge(ratio float64) string {
	switch {
	case g.most > 0:
		return verdict(fmt.Sprint("≤ ", g.most), ratio <= g.most)
	case g.least > 0:
		return verdict(fmt.Sprint("≥ ", g.least), ratio >= g.least)
	}
	return ""
}

func verdict(goal string, met bool) string {
	if met {
		return goal
	}
	return goal + ", **missed**"
}

func printHeader() {
	fmt.Println("| Measure | caulk | Peer | Ratio | Goal |\n|---|---|---|---|---|")
}

func printRow(measure, ours, peer, ratio, goal string) {
	fmt.Println("|", strings.Join([]string{measure, ours, peer, ratio, goal}, " | "), "|")
}

func printRatio(measure, ours, peer string, ratio float64, g goal) {
	digits := 2
	if ratio < 0.01 {
		digits = 4
	}
	printRow(measure, ours, peer, fmt.Sprintf("%.*f", digits, ratio), g.judge(ratio))
}

func printTimes(measure string, ours, peer sample, g goal) {
	printRatio(measure, brief(ours.elapsed), brief(peer.elapsed), float64(ours.elapsed)/float64(peer.elapsed), g)
}

func printPeaks(measure string, oursKiB, peerKiB int64, g goal) {
	printRatio(measure, fmt.Sprint(oursKiB>>10, " MiB"), fmt.Sprint(peerKiB>>10, " MiB"), float64(oursKiB)/float64(peerKiB), g)
}

// brief keeps three digits.
func brief(d time.Duration) string {
	unit := time.Duration(1)
	for unit*1000 <= d {
		unit *= 10
	}
	return d.Round(unit).String()
}
