# A tag vX.Y.Z gives binaries, an image and a chart of version X.Y.Z. Needs Go, Docker with buildx, and Helm.
version: 2
project_name: lepus

before:
  hooks:
    - helm package helm/lepus --version {{ .Version }} --app-version {{ .Version }} --destination helm

builds:
  - &build
    id: lepus
    main: ./cmd/lepus
    binary: lepus
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *build
    id: lepus-bench
    main: ./cmd/lepus-bench
    binary: lepus-bench

archives:
  - files: [LICENSE, README.md, CHANGELOG.md, docs, helm/lepus, servers/pulsar]

checksum:
  extra_files: &chart
    - glob: helm/lepus-{{ .Version }}.tgz

release:
  github: {owner: lepusmq, name: lepus}
  extra_files: *chart

# A publisher runs for each artifact, so the filter leaves only the checksum file.
publishers:
  - name: image and chart
    ids: [none]
    checksum: true
    dir: .
    env: ["HOME={{ .Env.HOME }}", "PATH={{ .Env.PATH }}"]
    cmd: >-
      sh -c "docker buildx build --push --platform linux/amd64,linux/arm64
      --build-arg VERSION={{ .Version }} --tag ghcr.io/lepusmq/lepus:{{ .Version }} .
      && helm push helm/lepus-{{ .Version }}.tgz oci://ghcr.io/lepusmq/charts"
