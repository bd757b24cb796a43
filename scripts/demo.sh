#!/bin/sh
# Fixes a copy of examples/greeter with real advisories. `make demo` runs it.
set -eu
caulk=$PWD/bin/caulk
demo=$CAULK_HOME/demo
rm -rf "$demo"
mkdir -p "$demo"
cp -R examples/greeter "$demo/greeter"
cd "$demo"

# Status 1 only says that findings remain.
show() {
	printf '\n$ caulk %s\n' "$*"
	"$caulk" "$@" || [ $? -eq 1 ]
}

show db update --source go-vulndb
show scan greeter
show fix greeter --out run
printf '\n$ cat run/patch.diff\n'
cat run/patch.diff
