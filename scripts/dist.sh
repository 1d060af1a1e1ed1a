#!/bin/sh
# dist.sh VERSION FOLDER GZIP_LEVEL: packs what `make build` made as a tarball and a .deb, with the SHA256SUMS of those and of the clients.
set -eu
umask 022

version=$1 out=$2 level=$3
root=$(cd "$(dirname "$0")/.." && pwd)
arch=$(go env GOARCH)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$out"

# The programs are static, so they carry other modules' code, and owe their notices.
(cd "$root" && go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/...) >"$stage/modules"
{ echo "go $(go env GOROOT)" && sort -u "$stage/modules"; } | while read -r module dir; do
	for file in "$dir"/LICENSE* "$dir"/COPYING* "$dir"/NOTICE*; do
		[ ! -f "$file" ] || { printf '\n==> %s <==\n' "$module" && cat "$file"; }
	done
done >"$stage/THIRD_PARTY"
fill() {
	"$root/scripts/install.sh" install "$1"
	cp "$stage/THIRD_PARTY" "$1/share/doc/cordon"
}

name=cordon-$version-linux-$arch
fill "$stage/$name"
tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner -I "gzip -n -$level" -cf "$stage/tarball" "$name"
mv "$stage/tarball" "$out/$name.tar.gz"
echo "$out/$name.tar.gz"
(cd "$out" && cp "$stage/THIRD_PARTY" cordon-third-party.txt && sha256sum "$name.tar.gz" cordon-darwin-* cordon-windows-* >SHA256SUMS)

if ! command -v dpkg-deb >/dev/null; then
	echo "The .deb needs dpkg-deb; install the package dpkg, then run make again." >&2
	exit 1
fi
# Debian's order must agree with git's: 1.2.3~rc1, then 1.2.3, then 1.2.3+4+gabcdef.
case ${version#v} in
[0-9]*.*) debian=$(echo "${version#v}" | sed -E 's/-(rc|alpha|beta)/~\1/') ;;
*) debian=0~$version ;;
esac
debian=$(printf %s "$debian" | tr -c 'A-Za-z0-9.~' +)
export ZSH_FOLDER=zsh/vendor-completions
fill "$stage/deb/usr"
install -D -m 644 "$root/packaging/apparmor" "$stage/deb/usr/share/cordon/apparmor"
mkdir -p "$stage/deb/usr/lib/systemd/system"
mv "$stage"/deb/usr/share/cordon/*.service "$stage/deb/usr/lib/systemd/system"
cp "$root/LICENSE" "$stage/deb/usr/share/doc/cordon/copyright"
install -D -m 755 -t "$stage/deb/DEBIAN" "$root/packaging/postinst" "$root/packaging/postrm"
cat "$root/packaging/control" - >"$stage/deb/DEBIAN/control" <<END
Version: $debian
Architecture: $arch
Maintainer: ${DEBFULLNAME:-The cordon authors} <${DEBEMAIL:-cordon@example.invalid}>
Installed-Size: $(du -sk "$stage/deb/usr" | cut -f1)
END
dpkg-deb --root-owner-group -Zgzip -z"$level" --build "$stage/deb" "$out/cordon_${debian}_$arch.deb" >/dev/null
echo "$out/cordon_${debian}_$arch.deb"
(cd "$out" && sha256sum "cordon_${debian}_$arch.deb" >>SHA256SUMS)
