#!/bin/sh
# Installs the real programs that the tests drive, where apt can. Each argument adds one, as PROGRAM:PACKAGE.
set -eu
missing=
for pair in npm:npm cargo:cargo gcc:gcc g++:g++ cmake:cmake meson:meson autoconf:autoconf automake:automake libtoolize:libtool \
	buildah:buildah newuidmap:uidmap docker-registry:docker-registry mmdebstrap:mmdebstrap rpm:rpm mvn:maven ssh-keygen:openssh-client curl:curl chromium:chromium "$@"; do
	PATH=$PATH:/usr/sbin command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
ls /usr/lib/postgresql/*/bin/postgres >/dev/null 2>&1 || missing="$missing postgresql"
python3 -m pip --version >/dev/null 2>&1 || missing="$missing python3-pip"
python3 -c 'import pytest' 2>/dev/null || missing="$missing python3-pytest"
[ -n "$missing" ] || exit 0
if ! command -v apt-get >/dev/null; then
	echo "Some tests need these, by Debian's names; install them with your package manager:$missing" >&2
	exit 0
fi
echo "The tests need these packages, which will now be installed:$missing" >&2
[ "$(id -u)" = 0 ] && sudo= || sudo=sudo
$sudo apt-get update -qq
# shellcheck disable=SC2086
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
