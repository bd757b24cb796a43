#!/bin/sh
# Fixes a copy of examples/greeter with real advisories, and hunts the bugs
# planted in examples/tinytlv. `make demo` runs it.
set -eu
caulk=$PWD/bin/caulk
demo=$CAULK_HOME/demo
rm -rf "$demo"
mkdir -p "$demo"
cp -R examples/greeter examples/tinytlv "$demo"
cd "$demo"

# Status 1 only says that findings remain.
show() {
	printf '\n$ caulk %s\n' "$*"
	"$caulk" "$@" || [ $? -eq 1 ]
}

show db update --source go-vulndb
show scan greeter
show fix greeter --no-images --out run
printf '\n$ cat run/patch.diff\n'
cat run/patch.diff
show hunt tinytlv --time 45s --max-bugs 3 --corpus corpus --out hunt
bug=$(basename "$(dirname "$(grep -l '"function": "read_name"' hunt/bugs/*/bug.json)")")
show verify hunt --bug "$bug" --diff tinytlv/patches/fake.diff --time 5s
show verify hunt --bug "$bug" --diff tinytlv/patches/real.diff --time 5s
