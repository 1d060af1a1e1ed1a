#!/bin/sh
# Installs QEMU, and unpacks the distribution's newest kernel into the folder $1.
# That kernel is not installed as a package, so the host never boots it.
set -eu
folder=$1

if ! command -v apt-get >/dev/null; then
	echo "This needs Debian or Ubuntu. Elsewhere, install QEMU for x86 and e2fsprogs, and name a kernel with --kernel." >&2
	exit 1
fi
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
$sudo apt-get update -q
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends qemu-system-x86 e2fsprogs xz-utils zstd

# Debian's kernel for virtual machines, or else Ubuntu's, whose modules come apart.
for series in linux-image-cloud-amd64 linux-image-generic; do
	release=$(apt-cache depends "$series" 2>/dev/null | sed -n 's/^ *Depends: linux-image-\([0-9].*\)/\1/p')
	[ -z "$release" ] || break
done
if [ -z "$release" ]; then
	echo "This distribution has no kernel that cordon knows; name one with --kernel." >&2
	exit 1
fi
if [ ! -f "$folder/boot/vmlinuz-$release" ]; then
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
	cd "$work"
	# shellcheck disable=SC2046 # A list of words.
	apt-get download -q -o APT::Sandbox::User="$(id -un)" \
		$(apt-cache pkgnames linux- | grep -Fx -e "linux-image-$release" -e "linux-modules-$release" -e "linux-modules-extra-$release")
	for package in *.deb; do
		dpkg-deb --extract "$package" kernel
	done
	chmod -R u=rwX,go=rX kernel
	$sudo rm -rf "$folder.new"
	$sudo cp -R --preserve=mode kernel "$folder.new"
	$sudo rm -rf "$folder"
	$sudo mv "$folder.new" "$folder"
fi
echo "The microVM is set up, with Linux $release. Try it: cordon doctor --engine microvm"
