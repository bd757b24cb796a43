version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - errorlint
    - exhaustive
    - gocritic
    - gosec
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    gosec:
      # Opening the files and running the programs that the user names is caulk's job.
      excludes: [G204, G304, G702, G703]
    misspell:
      locale: ""
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go$|^bench/
        linters: [gosec, noctx]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/caulk-project/caulk]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
