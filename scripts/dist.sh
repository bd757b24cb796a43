#!/bin/sh
# Builds the release into dist/, for the named OS/ARCH pairs or for all. One commit always gives the same bytes.
set -eu
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
command -v dpkg-deb >/dev/null || { echo "make dist needs dpkg-deb and GNU tar; run it on Debian or Ubuntu" >&2; exit 1; }
SOURCE_DATE_EPOCH=$(git log -1 --format=%ct)
# The bytes depend on the compiler, and Go's own holes end up in the binary. The go command fetches this one.
export GOTOOLCHAIN="${RELEASE_GO:-go1.27.3}" SOURCE_DATE_EPOCH CGO_ENABLED=0 TZ=UTC LC_ALL=C
umask 022
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -rf dist
mkdir dist "$work/man" "$work/completions"

compile() {
	[ -f "$work/$1-$2" ] || GOOS=$1 GOARCH=$2 go build -trimpath -buildvcs=true -ldflags '-s -w' -o "$work/$1-$2" ./cmd/caulk
}

archive() {
	name=caulk_${version}_$1_$2
	mkdir "$work/$name"
	cp "$work/$1-$2" "$work/$name/caulk"
	# Elsewhere, a sandbox's first process is the Linux build.
	[ "$1" = linux ] || cp "$work/linux-$2" "$work/$name/caulk-linux-$2"
	cp -R LICENSE README.md docs "$work/man" "$work/completions" "$work/$name"
	tar -C "$work" --sort=name --mtime="@$SOURCE_DATE_EPOCH" --owner=0 --group=0 --numeric-owner --mode=go=rX -cf "$work/$name.tar" "$name"
	gzip -n <"$work/$name.tar" >"dist/$name.tar.gz"
	"$work/generate" -sbom "$work/$1-$2" >"dist/$name.cdx.json"
}

package() {
	root=$work/deb-$1 share=$work/deb-$1/usr/share
	install -D "$work/linux-$1" "$root/usr/bin/caulk"
	install -Dm644 "$work/completions/caulk.bash" "$share/bash-completion/completions/caulk"
	install -Dm644 "$work/completions/caulk.zsh" "$share/zsh/vendor-completions/_caulk"
	install -Dm644 "$work/completions/caulk.fish" "$share/fish/vendor_completions.d/caulk.fish"
	install -Dm644 -t "$share/man/man1" "$work"/man/*
	gzip -9n "$share"/man/man1/*
	install -Dm644 LICENSE "$share/doc/caulk/copyright"
	cp -R README.md docs "$share/doc/caulk"
	mkdir "$root/DEBIAN"
	cat >"$root/DEBIAN/control" <<-END
		Package: caulk
		Version: $(echo "$version" | tr - '~')
		Architecture: $1
		Maintainer: The caulk project
		Installed-Size: $(du -sk --apparent-size "$root/usr/bin" | cut -f1)
		Depends: ca-certificates, git, runc
		Recommends: uidmap
		Suggests: buildah, clang, golang-go (>= 2:1.22~), qemu-system-x86
		Section: devel
		Priority: optional
		Description: find security holes in your software, fix them, and prove each fix
		 caulk clears known vulnerabilities with the smallest upgrade, hunts unknown
		 crashes, and proves each fix in a fresh sandbox. A person merges.
	END
	chmod -R u=rwX,go=rX "$root"
	find "$root" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +
	dpkg-deb --root-owner-group -Zgzip --build "$root" "dist/caulk_${version}_$1.deb" >/dev/null
}

host=$(go env GOHOSTARCH)
compile linux "$host"
go build -trimpath -o "$work/generate" ./scripts/generate
version=$("$work/linux-$host" --version | sed 's/.* v//')
"$work/generate" -man "$work/man"
for shell in bash zsh fish; do
	"$work/linux-$host" completion "$shell" >"$work/completions/caulk.$shell"
done
for target; do
	os=${target%/*} arch=${target#*/}
	echo "Building $target" >&2
	compile linux "$arch"
	compile "$os" "$arch"
	archive "$os" "$arch"
	[ "$os" != linux ] || package "$arch"
done
(cd dist && sha256sum caulk_* >SHA256SUMS && cat SHA256SUMS)
