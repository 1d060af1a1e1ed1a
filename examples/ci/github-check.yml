# The first of a pair; github-publish.yml is the second. This one has no secret and cannot write.
name: cordon check

on:
  pull_request:
  merge_group:
  push:
    branches: [main] # Fills the cache that pull requests read.

permissions:
  contents: read
  pull-requests: read

concurrency:
  group: cordon-check-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      # No checkout: cordon fetches the commit itself, and only the sandbox gets its files.
      - uses: OWNER/cordon@v1.0.0
        with:
          fail-on: advisory
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: cordon-report
          path: ${{ runner.temp }}/cordon-report
          overwrite: true
