#!/bin/sh
# The first step of action.yml: installs a release into $RUNNER_TEMP/cordon, and lets it make user namespaces.
set -eu

fail() {
	echo "cordon: $*" >&2
	exit 2
}

case $(uname -sm) in
"Linux x86_64") arch=amd64 ;;
"Linux aarch64") arch=arm64 ;;
*) fail "there is no release for $(uname -sm); use a Linux runner" ;;
esac
url=${INPUT_RELEASE_URL%/}
if [ -z "$url" ]; then
	[ -n "$INPUT_REPOSITORY" ] || fail "a local action has no release of its own; set the input release-url"
	url=$GITHUB_SERVER_URL/$INPUT_REPOSITORY/releases/download/$INPUT_VERSION
fi

scratch=$(mktemp -d "$RUNNER_TEMP/cordon-download.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
get() {
	file=$1
	shift
	curl --fail --silent --show-error --location --proto-redir =https --retry 3 --max-time 300 --output "$scratch/$file" "$@"
}
# The token is in no process's arguments, and curl sends it to no other host on a redirect.
ask() { printf 'Authorization: Bearer %s\n' "$INPUT_RELEASE_TOKEN" | get "$@" --header @-; }
# Only the API serves the files of a private repository's release.
download_private() {
	[ -z "$INPUT_RELEASE_URL" ] && [ -n "$INPUT_RELEASE_TOKEN" ] || return
	releases=$GITHUB_API_URL/repos/$INPUT_REPOSITORY/releases
	ask release --url "$releases/tags/$INPUT_VERSION" &&
		asset=$(jq --exit-status --arg name "$1" 'first(.assets[] | select(.name == $name)).id | numbers' "$scratch/release") &&
		ask "$2" --header 'Accept: application/octet-stream' --url "$releases/assets/$asset"
}
download() {
	get "$2" --url "$url/$1" || download_private "$@" ||
		fail "could not download $1; set the input version to a release's tag, release-token if it is private, or release-url to where its files are"
}

download SHA256SUMS sums
entry=$(tr -d '\r' <"$scratch/sums" | grep -E "^[0-9a-f]{64} [ *]cordon-[A-Za-z0-9._+-]+-linux-$arch\.tar\.gz\$" | head -n 1)
[ -n "$entry" ] || fail "the release's SHA256SUMS lists no tarball for linux-$arch"
name=${entry##*[ *]}
want=$(printf %s "${INPUT_SHA256:-${entry%% *}}" | tr -d '[:space:]' | tr A-F a-f)
download "$name" tarball
got=$(sha256sum <"$scratch/tarball")
[ "${got%% *}" = "$want" ] || fail "$name has the checksum ${got%% *}, which is not the one expected, so it was not installed"

prefix=$RUNNER_TEMP/cordon
rm -rf "$prefix"
mkdir "$prefix"
tar -xzf "$scratch/tarball" --strip-components=1 --no-same-owner -C "$prefix"
echo "$prefix/bin" >>"$GITHUB_PATH"
"$prefix/bin/cordon" version

# The profile lifts Ubuntu's restriction for this one program. Publishing needs no sandbox.
if [ -z "$INPUT_REPORT" ] && [ "$(sysctl -n kernel.apparmor_restrict_unprivileged_userns 2>/dev/null)" = 1 ]; then
	program=$(realpath "$prefix/bin/cordon") awk '$1 == "profile" { $2 = "cordon-action"; $3 = "\"" ENVIRON["program"] "\"" } 1' \
		"$GITHUB_ACTION_PATH/packaging/apparmor" >"$scratch/profile"
	sudo -n apparmor_parser --replace --skip-cache "$scratch/profile" ||
		echo "cordon: could not load its AppArmor profile; without sudo, the runner's owner must allow user namespaces" >&2
fi
