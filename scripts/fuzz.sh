#!/bin/sh
# Runs each fuzz test for the given time.
set -eu
git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' ':!*/testdata/*' | while IFS=: read -r file declaration; do
	go test -run '^$' -fuzz "^${declaration#func }\$" -fuzztime "$1" "./$(dirname "$file")"
done
