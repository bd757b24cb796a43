#!/bin/sh
# Installs the Gitea that the tests start into .tools, from conda-forge.
set -eu
version=1.25.5
dir=$PWD/.tools/gitea
[ "$(cat "$dir/version" 2>/dev/null)" != "$version" ] || exit 0
if ! command -v micromamba >/dev/null; then
	command -v gitea >/dev/null || echo "Some tests need Gitea; install micromamba, or put gitea on PATH" >&2
	exit 0
fi
echo "Installing gitea $version into .tools" >&2
micromamba create -q -y -p "$dir" -c conda-forge --no-deps "gitea=$version" >&2
echo "$version" >"$dir/version"
