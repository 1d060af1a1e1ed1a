name: cordon
description: Run a pull request where it can reach no secret and no network, and report what happened.
branding: {icon: shield, color: gray-dark}

inputs:
  comment:
    description: Keep one comment on the pull request up to date (true or false).
    default: "false"
  status:
    description: Set the status of the checked commit (true or false).
    default: "false"
  fail-on:
    description: A kind of finding that fails the check, such as advisory.
  pr:
    description: The number of the pull request to check. By default the event's, or with none the workflow's commit.
  head:
    description: The commit that the pull request must point to. By default the event's.
  report:
    description: Under workflow_run, a report.json to publish. Nothing is checked.
  token:
    description: The token for the fetch, the comment and the status. It never enters the sandbox.
    default: ${{ github.token }}
  cache:
    description: Restore cordon's caches, and save them on the default branch (true or false).
    default: "true"
  version:
    description: The tag of the release to install. By default the action's own ref.
  release-url:
    description: The address of a folder with a release's tarball and SHA256SUMS, instead of the action's own repository.
  release-token:
    description: A token that may read the action's repository, if that is private. By default the input token.
  sha256:
    description: The checksum that the tarball must have, whatever the release says.

# Values reach the scripts as variables, so that none is ever read as shell code.
runs:
  using: composite
  steps:
    # First: after a nested action, github.action_ref may name that one.
    - name: Install cordon
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action-install.sh"'
      env:
        INPUT_REPOSITORY: ${{ github.action_repository }}
        INPUT_VERSION: ${{ inputs.version || github.action_ref }}
        INPUT_RELEASE_URL: ${{ inputs.release-url }}
        INPUT_RELEASE_TOKEN: ${{ inputs.release-token || inputs.token }}
        INPUT_SHA256: ${{ inputs.sha256 }}
        INPUT_REPORT: ${{ inputs.report }}

    - name: Restore cordon's caches
      if: inputs.cache == 'true' && inputs.report == ''
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/cordon-home
        key: cordon-v1-${{ runner.arch }}-${{ github.run_id }}
        restore-keys: cordon-v1-${{ runner.arch }}-

    - name: Run cordon
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action-run.sh"'
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        INPUT_PR: ${{ inputs.pr || github.event.pull_request.number }}
        INPUT_HEAD: ${{ inputs.head || github.event.pull_request.head.sha || github.event.merge_group.head_sha }}
        QUEUE_BASE: ${{ github.event.merge_group.base_sha }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_STATUS: ${{ inputs.status }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_REPORT: ${{ inputs.report }}

    # The event is listed because pull_request_target and workflow_run have the default branch's ref too.
    - name: Save cordon's caches
      if: >-
        inputs.cache == 'true' && inputs.report == '' && inputs.pr == '' && inputs.head == '' &&
        github.event_name == 'push' && github.ref == format('refs/heads/{0}', github.event.repository.default_branch)
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/cordon-home
        key: cordon-v1-${{ runner.arch }}-${{ github.run_id }}
