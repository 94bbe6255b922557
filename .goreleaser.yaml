# goreleaser release --snapshot --clean builds every archive into dist/release. On a tag, leave out --snapshot.
version: 2
project_name: taskbrief
dist: dist/release

before:
  hooks:
    - sh .ci/notices dist/THIRD_PARTY_NOTICES.txt

builds:
  - &program
    id: worker
    binary: worker
    main: ./cmd/worker
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64, windows_arm64]
    env: [CGO_ENABLED=0]
    # Without -trimpath, a snapshot can use what other builds have compiled.
    flags: ["-trimpath={{ not .IsSnapshot }}"]
    ldflags: ["-s -w -X github.com/taskbrief/taskbrief/internal/cli/version.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *program
    id: publisher
    binary: publisher
    main: ./cmd/publisher
  - <<: *program
    id: agent
    binary: agent
    main: ./cmd/agent

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files: [LICENSE, README.md, CHANGELOG.md, docs, deploy/alerts.yml, deploy/dashboard.json, deploy/permissions.conf, {src: dist/THIRD_PARTY_NOTICES.txt, strip_parent: true}]
