#!/bin/sh
# Installs the programs that the demo and the tests need and this machine lacks.
set -eu

missing=
for pair in git:git node:nodejs npm:npm curl:curl script:bsdutils gcc:gcc g++:g++ python3:python3; do
	command -v "${pair%%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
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
