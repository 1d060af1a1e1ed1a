#!/bin/sh
# lint-workflows.sh ACTIONLINT: checks this repository's workflows and the examples.
set -eu

cd "$(dirname "$0")/.."
"$1" .github/workflows/*.yml
# As a local action, so that action.yml is read and each example's inputs are checked against it.
for example in examples/ci/github-*.yml; do
	sed 's|uses: OWNER/cordon@.*|uses: ./|' "$example" | "$1" -stdin-filename "$example" -
done
