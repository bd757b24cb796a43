package container

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestSteps(t *testing.T) {
	tags := strings.Fields(`latest edge 1 2 3 20240606 1.22 1.23 1.24rc1 2.0 3.0 1.22.3 1.22.4 1.22.10 1.23.0 1.23.1 1.24.0-beta.1 1.24.0a3 2.0.0 2.0.1 3.0.0
		1.22-slim 1.23-slim 1.24rc1-slim 1.24-slim 1.22-alpine3.19 1.23-alpine3.19 1.24-alpine3.20 v1.5.0 v1.5.1 1.22-amzn2 1.23-amzn2 1.24-bookworm
		bookworm-20240110-slim bookworm-20240211-slim bookworm-20250101-slim bookworm-20240211 trixie-20250101-slim`)
	for written, want := range map[string]string{
		"1.22.3":                 "[{[1.22.4 1.22.10] false} {[1.23.0 1.23.1] false} {[2.0.0 2.0.1] true}]",
		"1.22":                   "[{[1.23] false} {[2.0] true}]",
		"1":                      "[{[2] true}]",
		"3":                      "[]",
		"1.22-slim":              "[{[1.23-slim 1.24-slim] false}]",
		"1.24rc1-slim":           "[{[1.24-slim] false}]",
		"1.22-alpine3.19":        "[{[1.23-alpine3.19] false}]",
		"1.22-amzn2":             "[{[1.23-amzn2] false}]",
		"v1.5.0":                 "[{[v1.5.1] false}]",
		"bookworm-20240110-slim": "[{[bookworm-20240211-slim bookworm-20250101-slim] false}]",
		"latest":                 "[]",
	} {
		if got := fmt.Sprint(stepsFrom(written, tags)); got != want {
			t.Errorf("from %s: %s, want %s", written, got, want)
		}
	}
	for written, want := range map[string]string{"1.24-alpine3.19": "1.24-alpine3.20", "1.24-buster": "1.24-bookworm", "1.24-trixie": ""} {
		if got := nearestSuffix(written, tags); got != want {
			t.Errorf("the nearest to %s is %q, want %q", written, got, want)
		}
	}
}

func TestStepsKeepFlavourAndPrecision(t *testing.T) {
	versions, marks, flavours := rapid.StringMatching(`[1-3](\.[0-3]){0,2}`), rapid.SampledFrom([]string{"", "", "rc1", "-beta.2"}), rapid.SampledFrom([]string{"", "-slim", "-alpine3.19", "-alpine3.20"})
	rapid.Check(t, func(t *rapid.T) {
		version, flavour := versions.Draw(t, "version"), flavours.Draw(t, "flavour")
		var tags, want []string
		for range rapid.IntRange(0, 40).Draw(t, "tags") {
			v, mark, f := versions.Draw(t, "v"), marks.Draw(t, "mark"), flavours.Draw(t, "f")
			if tags = append(tags, v+mark+f); mark == "" && f == flavour && len(v) == len(version) && v > version {
				want = append(want, v+f)
			}
		}
		slices.Sort(want)
		var got []string
		for _, s := range stepsFrom(version+flavour, tags) {
			got = append(got, s.tags...)
		}
		if len(got) > len(want) || !slices.Equal(got, want[:len(got)]) || len(got) == 0 && len(want) > 0 {
			t.Fatalf("the steps from %s are %v, want the start of %v", version+flavour, got, want)
		}
	})
}

func TestReferenceRoundTrip(t *testing.T) {
	for text, version := range map[string]string{"debian": "", "host:5000/a/b": "", "host:5000/a:1.2": "1.2", "a:1@sha256:00": "1@sha256:00", "a@sha256:00": "sha256:00"} {
		if r := parseReference(text); r.String() != text || r.version() != version {
			t.Errorf("%s reads as %#v", text, r)
		}
	}
}
