package main

import (
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/starter/cdecl"
)

// declarations gives the reader of C and C++ the shapes that could make it look ahead again and again.
func (b *bench) declarations() error {
	read := func(times int) func() (sample, error) {
		return func() (sample, error) {
			began := time.Now()
			for _, unit := range []string{"(", "{", "a(", "struct a{", "namespace a{", "a<", "#if A\n", "free(", "int f(a) b c;", `R"(`, "typedef int a,", "[["} {
				cdecl.Parse(cdecl.Scan("a.cc", strings.Repeat(unit, times)+"{}"))
			}
			return sample{elapsed: time.Since(began)}, nil
		}
	}
	medians, err := race(1, 3, read(50_000), read(5_000))
	if err == nil {
		printTimes("reading C that repeats one shape 50,000 times, against 5,000", medians[0], medians[1], linear)
	}
	return err
}
