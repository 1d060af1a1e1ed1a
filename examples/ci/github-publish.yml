# The second of a pair. It runs from the default branch, can write, and runs none of the pull request's code.
name: cordon publish

on:
  workflow_run:
    workflows: [cordon check]
    types: [completed]

permissions:
  actions: read
  pull-requests: write
  statuses: write

jobs:
  publish:
    if: github.event.workflow_run.event == 'pull_request' && contains(fromJSON('["success", "failure"]'), github.event.workflow_run.conclusion)
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    concurrency: cordon-publish-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch }}
    steps:
      # The fork chose these files, so they get a folder of their own.
      - uses: actions/download-artifact@v8
        with:
          name: cordon-report
          path: ${{ runner.temp }}/untrusted
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - uses: OWNER/cordon@v1.0.0
        with:
          report: ${{ runner.temp }}/untrusted/report.json
          comment: true
          status: true
