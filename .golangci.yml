version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, forbidigo, gocritic, misspell, nilnesserr, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    errcheck:
      exclude-functions:
        # Progress and messages have nowhere to report their own failure.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    forbidigo:
      forbid:
        - pattern: '^(\w+\.Skip(f|Now)?|testing\.Short)$'
          msg: only package testbed leaves a test out, and only under -short
  exclusions:
    rules:
      - linters: [forbidigo]
        path-except: _test\.go$
      # A deferred Close is of something only read, or already failing.
      - linters: [errcheck]
        source: '^\s*defer .*Close\('
formatters:
  enable: [gofmt]
issues:
  max-same-issues: 0
  max-issues-per-linter: 0
