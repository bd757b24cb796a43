package main

import (
	"math/rand/v2"
	"net"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// freeport FILE... sets $PORT to one that nothing listens on, and writes it in place of $PORT in the files.
// It lies below those that the kernel hands out, so no other script's server takes it.
func chooseFreePort(ts *testscript.TestScript, _ bool, files []string) {
	for range 100 {
		port := strconv.Itoa(10_000 + rand.N(20_000))
		listener, err := net.Listen("tcp", "127.0.0.1:"+port)
		if err != nil {
			continue
		}
		ts.Check(listener.Close())
		ts.Setenv("PORT", port)
		for _, name := range files {
			ts.Check(writeFile(ts.MkAbs(name), []byte(strings.ReplaceAll(ts.ReadFile(name), "$PORT", port))))
		}
		return
	}
	ts.Fatalf("no port is free")
}
