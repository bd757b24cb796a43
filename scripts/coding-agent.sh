#!/bin/sh
# Installs a coding agent that the tests drive into .tools. It runs only in sandboxes, so no install script runs either.
set -eu
case $1 in
claude) package=@anthropic-ai/claude-code version=2.1.358 ;;
codex) package=@openai/codex version=0.177.3 ;;
*) echo "unknown coding agent $1" >&2; exit 2 ;;
esac
dir=$PWD/.tools/$1
[ "$(cat "$dir/version" 2>/dev/null)" != "$version" ] || exit 0
echo "Installing $package $version into .tools" >&2
mkdir -p "$dir"
npm install --prefix "$dir" --os linux --ignore-scripts --no-audit --no-fund --no-package-lock --loglevel error "$package@$version" >&2
echo "$version" >"$dir/version"
