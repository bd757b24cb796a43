#!/bin/sh
# actionlint reads an action only through a workflow in its own repository, so this makes one.
set -eu
repository=$(mktemp -d)
trap 'rm -rf "$repository"' EXIT
mkdir -p "$repository/.git" "$repository/.github/workflows"
cp -R deploy/action "$repository"
sed 's|uses: .*/deploy/action@.*|uses: ./action|' deploy/github-workflow.yml >"$repository/.github/workflows/caulk.yml"
cd "$repository"
actionlint
