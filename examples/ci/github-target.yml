# Instead of the pair, when the status gates merging: a pull request cannot change this workflow.
# GitHub blocks this event in a public repository unless an Actions policy allows it.
# The job holds a token that can write. Never add a step that checks out or runs the pull request.
name: cordon

on:
  pull_request_target:
  merge_group:
  push:
    branches: [main] # Fills the cache that pull requests read.

permissions:
  contents: read
  pull-requests: write
  statuses: write

concurrency:
  group: cordon-${{ github.event.pull_request.number || github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: OWNER/cordon@v1.0.0
        with:
          comment: true
          status: true
          fail-on: advisory
