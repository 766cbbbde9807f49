version: 2
project_name: weaver

builds:
  - main: ./cmd/weaver
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/topic-weaver/weaver/internal/version.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - CONTRIBUTING.md
      - docs
      - examples/*/**
      # The manual links to these.
      - bench/README.md
      - interop/clients/README.md

checksum:
  name_template: checksums.txt
