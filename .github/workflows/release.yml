# A tag becomes a release with the files that action.yml installs.
name: release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
          cache: false # A release takes nothing from another run.
      - run: make dist VERSION="$GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.runner }}
          path: dist/cordon*
          if-no-files-found: error

  release:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: |
          sha256sum cordon* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes cordon* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}

  # Installs the release as users will, and runs one command in its sandbox.
  try:
    needs: release
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./
        with:
          release-url: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}
          cache: false
        env:
          CORDON_INSTALL: "true"
          CORDON_BUILD: "true"
          CORDON_TEST: test -f action.yml
          CORDON_NO_AUDIT: "true"
