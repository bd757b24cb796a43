#!/bin/sh
# install-node-tool PROGRAM PACKAGE@VERSION installs a package manager beside this script.
set -e
tools=$(dirname "$(dirname "$0")")
cd "$tools" # away from the project's settings
rm -f "bin/$1"
npm install --prefix "$tools/$1" --ignore-scripts --no-package-lock --loglevel=error -- "$2" >/dev/null
ln -s "../$1/node_modules/.bin/$1" "bin/$1"
