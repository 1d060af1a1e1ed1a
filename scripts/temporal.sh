#!/bin/sh
# Installs Temporal's command line, whose server the tests and the benchmarks start, unless it is on PATH.
set -eu

prefix=$(cd "$(dirname "$0")/.." && pwd)/.tools/temporal
if command -v temporal >/dev/null || [ -x "$prefix/bin/temporal" ]; then
	exit 0
fi
if ! command -v micromamba >/dev/null; then
	echo "Put Temporal's command line (temporal) on PATH, or micromamba, which installs it; then run make again." >&2
	exit 1
fi
rm -rf "$prefix"
micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge temporalio-cli
