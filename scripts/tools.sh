#!/bin/sh
# tools.sh demo|bench|test: installs what that target needs and this machine lacks.
set -eu

missing=
# need PACKAGE PROGRAM-OR-PATH...: any one of them will do.
need() {
	package=$1
	shift
	for sign; do
		case $sign in
		/*) [ ! -e "$sign" ] || return 0 ;;
		*) ! command -v "$sign" >/dev/null || return 0 ;;
		esac
	done
	missing="$missing $package"
}

if ! command -v go >/dev/null; then
	echo "Install Go 1.26 (https://go.dev/doc/install), then run make again." >&2
	exit 1
fi
need ca-certificates /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt
need git git
need nodejs node
need npm npm
if [ "${1:-test}" = test ]; then
	for pair in curl:curl script:bsdutils gcc:gcc g++:g++ git-lfs:git-lfs openssl:openssl dbus-daemon:dbus-daemon \
		dpkg-deb:dpkg unshare:util-linux pgrep:procps shellcheck:shellcheck chromium:chromium jq:jq mypy:mypy \
		fsck.erofs:erofs-utils javac:default-jdk-headless mvn:maven cargo:cargo; do
		need "${pair#*:}" "${pair%%:*}"
	done
	# A sandbox sees these only under /usr.
	need python3 /usr/bin/python3 /usr/local/bin/python3
	need python3-pip /usr/lib/python3/dist-packages/pip
	need postgresql /usr/lib/postgresql/*/bin/initdb /usr/bin/initdb
fi
if [ "${1:-test}" = bench ]; then
	for pair in curl:curl bwrap:bubblewrap podman:podman runc:runc newuidmap:uidmap socat:socat rg:ripgrep; do
		need "${pair#*:}" "${pair%%:*}"
	done
fi
[ -n "$missing" ] || exit 0

if ! command -v apt-get >/dev/null; then
	echo "Install these with your package manager, then run make again:$missing" >&2
	exit 1
fi
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
$sudo apt-get update -q
# shellcheck disable=SC2086 # A list of words.
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qy $missing
