#!/bin/sh
# Installs Renovate into .tools, with the newer Node that it needs. Without micromamba, the benchmark goes without it.
set -eu
version=44.121.2 dir=$PWD/.tools/renovate program=$PWD/.tools/data/bin/renovate
[ ! -x "$program" ] || exit 0
command -v micromamba >/dev/null || { echo "Renovate needs micromamba for its Node, and is left out" >&2; exit 0; }
echo "Installing Renovate $version into .tools" >&2
micromamba create -q -y -p "$dir" -c conda-forge nodejs=24 >&2
PATH=$dir/bin:$PATH npm install --prefix "$dir" --ignore-scripts --no-audit --no-fund --no-package-lock --loglevel error "renovate@$version" >&2
mkdir -p "${program%/*}"
printf '#!/bin/sh\nexec "%s/bin/node" "%s/node_modules/.bin/renovate" "$@"\n' "$dir" "$dir" >"$program"
chmod +x "$program"
