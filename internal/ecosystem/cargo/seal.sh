#!/bin/sh
# Runs in the workspace's folder after the base's tests. It leaves in target only what
# was built from the registry's crates. Cargo judges a project's own files by their
# times, which are the same in every commit, so none of their output may stay.
set -eu
own=" $(git ls-files -z ':/*Cargo.toml' | xargs -0 sed -n "s/^ *name *= *[\"']\([^\"']*\).*/\1/p" | tr '\n' ' ') "
mkdir target.kept
for profile in target/*/.fingerprint; do
	profile=${profile%/*}
	kept=target.kept/${profile#target/}
	mkdir -p "$kept/.fingerprint" "$kept/build" "$kept/deps"
	units='' builds='' files=''
	for unit in "$profile"/.fingerprint/*; do
		unit=${unit##*/}
		case $own in *" ${unit%-*} "*) continue ;; esac
		set -- "$CARGO_HOME"/registry/src/*/"${unit%-*}"-[0-9]*
		test -d "$1" || continue
		units="$units $profile/.fingerprint/$unit"
		test ! -d "$profile/build/$unit" || builds="$builds $profile/build/$unit"
		set -- "$profile"/deps/*-"${unit##*-}".*
		test ! -e "$1" || files="$files $*"
	done
	# shellcheck disable=SC2086 # A crate's name has no blank.
	for move in "$units .fingerprint" "$builds build" "$files deps"; do
		test -z "${move% *}" || mv ${move% *} "$kept/${move##* }"
	done
done
mv target target.old
mv target.kept target
