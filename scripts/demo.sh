#!/bin/sh
# Makes examples/demo into a repository with one pull request, and checks that.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

git() {
	GIT_CONFIG_GLOBAL=/dev/null command git -C "$scratch/demo" -c user.name=demo -c user.email=demo@example.invalid "$@"
}
commit() {
	cp -R "$root/examples/demo/$1/." "$scratch/demo"
	git add -A
	git commit -qm "$2"
}

mkdir "$scratch/demo"
git init -qb main
commit base "Add up durations"
git checkout -q --detach
commit pr "Test edge cases"
git update-ref refs/pull/1/head HEAD
git checkout -q main

cd "$scratch"
echo "\$ cordon check demo --pr 1 --no-audit${*:+ $*}" >&2
"$root/bin/cordon" check demo --pr 1 --no-audit "$@"
