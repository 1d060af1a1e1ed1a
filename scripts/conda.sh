#!/bin/sh
# conda.sh PROGRAM PACKAGE: installs a program that the tests or the benchmarks start, unless it is on PATH.
set -eu

prefix=$(cd "$(dirname "$0")/.." && pwd)/.tools/$1
if command -v "$1" >/dev/null || [ -x "$prefix/bin/$1" ]; then
	exit 0
fi
if ! command -v micromamba >/dev/null; then
	echo "Put $1 on PATH, or micromamba, which installs it; then run make again." >&2
	exit 1
fi
rm -rf "$prefix"
micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$2"
