#!/bin/sh
# The main step of action.yml: turns its inputs into one call of cordon.
set -eu

cordon=$RUNNER_TEMP/cordon/bin/cordon
set -- --comment="${INPUT_COMMENT:-false}" --status="${INPUT_STATUS:-false}"
if [ -n "$INPUT_REPORT" ]; then
	exec "$cordon" publish "$@" -- "$INPUT_REPORT"
fi

repository=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY
if [ -n "$INPUT_PR" ]; then
	set -- "$@" --pr="$INPUT_PR" ${INPUT_HEAD:+"--head=$INPUT_HEAD"}
elif [ -n "$QUEUE_BASE" ]; then
	# A merge queue waits for the status of its own commit.
	set -- --status="${INPUT_STATUS:-false}" --head="$INPUT_HEAD" --base="$QUEUE_BASE"
else
	# There is nothing to comment on.
	set -- --head="${INPUT_HEAD:-$GITHUB_SHA}"
fi
export CORDON_HOME="$RUNNER_TEMP/cordon-home"
export CORDON_STATUS_URL="${CORDON_STATUS_URL:-$repository/actions/runs/$GITHUB_RUN_ID}"
# Away from any checkout, in which a pull request could make a folder with the target's name.
cd "$RUNNER_TEMP/cordon"
code=0
# A flag would hide the repositories that the workflow trusts in the variable.
export CORDON_TRUST="$repository${CORDON_TRUST:+
$CORDON_TRUST}"
"$cordon" check "$repository.git" --out="$RUNNER_TEMP/cordon-report" ${INPUT_FAIL_ON:+"--fail-on=$INPUT_FAIL_ON"} "$@" || code=$?
# Keeps what is saved well under GitHub's quota for a repository.
"$cordon" gc --max-size 2G >/dev/null || true
exit "$code"
