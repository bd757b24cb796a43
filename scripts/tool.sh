#!/bin/sh
# Installs a development tool into .tools: with cargo, from conda-forge, or else with go install.
set -eu
package= tag=
case $1 in
golangci-lint) version=2.12.2 source=github.com/golangci/golangci-lint/v2/cmd/golangci-lint ;;
actionlint) version=1.7.12 source=github.com/rhysd/actionlint/cmd/actionlint ;;
syft) version=1.44.0 source=github.com/anchore/syft/cmd/syft ;;
trivy) version=0.70.0 source=github.com/aquasecurity/trivy/cmd/trivy ;;
minio) version=2025.01.20.14.49.07 package=minio-server source=github.com/minio/minio tag=RELEASE.2025-01-20T14-49-07Z ;;
casr-cluster) version=2.13.1 ;;
osv-scanner) version=2.2.2 source=github.com/google/osv-scanner/v2/cmd/osv-scanner ;;
*) echo "unknown tool $1" >&2; exit 2 ;;
esac
bin=$PWD/.tools/data/bin
[ ! -x "$bin/$1" ] || exit 0
echo "Installing $1 $version into .tools" >&2
mkdir -p "$bin"
if [ "$1" = casr-cluster ]; then
	cargo install --quiet --locked --root "$bin/.." "casr@$version" --bin casr-cluster --bin casr-san
elif command -v micromamba >/dev/null && micromamba create -q -y -p "$PWD/.tools/$1" -c conda-forge --no-deps "${package:-$1}=$version" >&2; then
	ln -sf "../../$1/bin/$1" "$bin/$1"
else
	GOBIN=$bin go install "$source@${tag:-v$version}"
fi
