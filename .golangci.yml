version: "2"

run:
  build-tags: [interop, slow, compat]

linters:
  default: standard
  enable: [errorlint, misspell, nolintlint, revive, unconvert]
  exclusions:
    presets:
      - std-error-handling # errors from Close and from printing
      - comments # a comment is written where it has something to say

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/topic-weaver/weaver]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
