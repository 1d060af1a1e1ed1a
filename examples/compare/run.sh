#!/bin/sh
# Makes an example into a repository with one pull request, and checks that with --compare.
# The pull request is pr/ laid over base/, less the files that pr/DELETED lists.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
if [ $# -eq 0 ] || [ ! -d "$here/$1/base" ]; then
	echo "usage: $0 NAME [FLAG...], where NAME is a folder of $here" >&2
	exit 2
fi
name=$1
shift
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# With fixed dates the base is the same commit each time, so its result is reused.
git() {
	GIT_CONFIG_GLOBAL=/dev/null GIT_AUTHOR_DATE=2025-01-01T00:00:00Z GIT_COMMITTER_DATE=2025-01-01T00:00:00Z \
		command git -C "$scratch/$name" -c user.name=example -c user.email=example@example.invalid "$@"
}
commit() {
	cp -R "$here/$name/$1/." "$scratch/$name"
	if [ -f "$scratch/$name/DELETED" ]; then
		git rm -q --pathspec-from-file=DELETED
		rm "$scratch/$name/DELETED"
	fi
	git add -A
	git commit -qm "$1"
}

mkdir "$scratch/$name"
git init -qb main
commit base
git checkout -q --detach
commit pr
git update-ref refs/pull/1/head HEAD
git checkout -q main

cd "$scratch"
echo "\$ cordon check $name --pr 1 --no-audit --compare${*:+ $*}" >&2
"${CORDON:-$here/../../bin/cordon}" check "$name" --pr 1 --no-audit --compare "$@"
