package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// peakCommand runs a command and prints its peak memory. Linux counts the parent's
// memory into a child's peak, so the parent must be a fresh process that holds no image.
const peakCommand = "peak"

func printPeak(args []string) int {
	s, err := execute("", nil, true, args...)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 2
	}
	fmt.Println(s.peakKiB)
	return 0
}

func peakOf(env []string, args ...string) (sample, error) {
	self, err := os.Executable()
	if err != nil {
		return sample{}, err
	}
	s, err := execute("", env, false, append([]string{self, peakCommand}, args...)...)
	if err == nil {
		s.peakKiB, err = strconv.ParseInt(strings.TrimSpace(string(s.stdout)), 10, 64)
	}
	return s, err
}
