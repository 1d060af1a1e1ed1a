#!/usr/bin/env bash
# recipe.sh REPO COMMIT: tests one commit of an npm project in a sandbox, with curl and jq.
# REPO is an https URL. CORDON_URL and CORDON_API_KEY name the service.
set -euo pipefail
shopt -s inherit_errexit

# jq reads values from its environment and curl from pipes, so none is in a command line.
export REPO=${1:?give an https URL} COMMIT=${2:?give a commit} CANARY HOST PORT ADDRESS
CANARY=canary-$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
IFS=: read -r HOST PORT <<<"$(cut -d/ -f3 <<<"$REPO")"
PORT=${PORT:-443}
ADDRESS=$(getent ahostsv4 "$HOST" | awk 'NR == 1 {print $1}')
answers=$(mktemp) box=
trap '[ -z "$box" ] || api DELETE "$box" >/dev/null; rm -f "$answers"' EXIT

fail() { echo "$*" >&2 && exit 1; }
# api METHOD PATH [BODY], where BODY is a jq expression. Every answer is kept, to be searched.
api() {
	local answer
	answer=$(jq -cn "${3:-empty}" | curl -sS --fail-with-body -X "$1" "${CORDON_URL:?}$2" --data-binary @- \
		-H @<(echo "Authorization: Bearer ${CORDON_API_KEY:?}")) || fail "$1 $2: $answer"
	tee -a "$answers" <<<"$answer"
}
# run LINE [FIELDS] prints a command's output, and fails if the command does.
run() {
	LINE=$1 api POST "$box/exec" "{cmd: env.LINE, timeout_ms: 600000, ${2:-}}" |
		jq -j 'if .exit_code == 0 then .stdout else .stdout + .stderr | gsub("[^[:print:]\n]"; "?") | halt_error(1) end'
}
no_canary() { ! grep -aFf <(echo "$CANARY") >/dev/null || fail "the canary is in $1"; }

# 1. Create a sandbox that reaches the git host and the registry. The lock lets that only narrow.
box=/v1/sandboxes/$(api POST /v1/sandboxes '{timeout_s: 1800, egress: {mode: "allowlist", lock: true,
	allow: ["\(env.HOST):\(env.PORT)", "\(env.ADDRESS):\(env.PORT)", "@npm"]}}' | jq -r .id)

# 2. Fetch the pinned commit. The canary travels as a credential would, in this one command's variables.
# shellcheck disable=SC2016 # The sandbox's shell expands them.
run 'git init -q && git fetch -q --depth 1 -- "$REPO" "$COMMIT" && git checkout -q --detach "$COMMIT"' 'env: {
	REPO: env.REPO, COMMIT: env.COMMIT,
	GIT_CONFIG_COUNT: "1", GIT_CONFIG_KEY_0: "http.extraHeader", GIT_CONFIG_VALUE_0: "X-Canary: \(env.CANARY)"}'
run 'printf "fetched   " && git rev-parse HEAD'
by_name="curl -sS -m 20 -o /dev/null https://$HOST:$PORT/"
by_address="$by_name --resolve $HOST:$PORT:$ADDRESS"
run "$by_name && $by_address"

# 3. Narrow to the registry, and install with scripts off.
api POST "$box/egress" '{mode: "allowlist", allow: ["@npm"]}' >/dev/null
run 'npm ci --ignore-scripts --no-audit --no-fund' >/dev/null
echo "installed with scripts off"

# 4. What got through in step 2 now fails, and the gateway's log says that it was refused.
run "! $by_name && ! $by_address"
api GET "$box/requests" | jq -e '[env.HOST, env.ADDRESS] - [.items[] | select(.allowed | not).host] == []' >/dev/null ||
	fail "the gateway did not refuse the git host"
echo "refused   $HOST and $ADDRESS"

# 5. Close the network, prove it, and only then run the project's code.
api POST "$box/egress" '{mode: "deny"}' >/dev/null
[ "$(api POST "$box/egress/verify" | jq -r .state)" = filtered ] || fail "egress is not filtered"
code=$(api POST "$box/exec" '{cmd: "npm test", timeout_ms: 600000}' | jq .exit_code)
echo "tests     exit code $code"

# 6. Look for the canary. Root searches every writable mount for what it reads from its input.
# That goes to a file first, as the control: the search must find this file, and no other.
run 'git config --list' | no_canary "git's config"
run env | no_canary "a later environment"
# shellcheck disable=SC2016
found=$(run 'cd /workspace && rm -f control && (umask 077 && cat >control) &&
	find $(awk "\$4 ~ /^rw/ && \$3 !~ /proc|sysfs|cgroup|devpts/ {print \$2}" /proc/mounts) \
		-xdev -type f -exec grep -lFf control {} + 2>&1 | sort -u && rm control' 'user: "root", stdin: env.CANARY')
[ "$found" = /workspace/control ] || fail "the search for the canary found ${found@Q}, and not its control alone"

# 7. Look up the direct dependencies. The service asks deps.dev; the sandbox stays offline.
export FACTS="The tests ended with exit code $code." PACKAGE
packages=$(api GET "$box/files?path=package-lock.json" | jq -c '.packages as $all | $all[""] |
	(.dependencies + .devDependencies // {} | keys[]) as $name | $all["node_modules/" + $name] |
	{system: "npm", name: (.name // $name), version}')
while read -r PACKAGE && [ -n "$PACKAGE" ]; do
	fact=$(api POST /v1/actions/call '{ref: "io.b3os/deps-dev/get-version@1", input: (env.PACKAGE | fromjson)}' |
		jq -c '(env.PACKAGE | fromjson | {name, version}) + .output')
	echo "package   $fact"
	FACTS+=$'\n'$fact
done <<<"$packages"

# 8. Have the service's model word a note. It gets these facts, and none of the project's output.
note=$(api POST /v1/infer/chat/completions '{model: "b3os/default", messages: [
	{role: "system", content: "Sum these facts up for a maintainer, in three sentences."},
	{role: "user", content: env.FACTS}]}' | jq '.choices[0].message.content')
echo "note      $note"

# 9. Delete the sandbox. The canary must be in no answer and, on the service's machine, in nothing stored.
for route in "" /logs /output; do api GET "$box$route" >/dev/null; done
status=$(api DELETE "$box" | jq -r .status) box=
no_canary "an answer of the service" <"$answers"
echo "canary    in no git config, file, later environment or answer"
if [ -d "${CORDON_HOME:-}" ]; then
	find "$CORDON_HOME" -type f -exec cat {} + | no_canary "what the service stored"
	echo "canary    in nothing stored"
fi
echo "sandbox   $status"
[ "$code" = 0 ]
