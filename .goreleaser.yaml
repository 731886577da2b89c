version: 2
project_name: warren

before:
  hooks:
    - go run ./cmd/warren manual build

builds:
  - main: ./cmd/warren
    binary: warren
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    files:
      - README.md
      - docs/*
      - {src: build/completions/*, dst: completions}
      - {src: build/man/*, dst: man}

nfpms:
  - formats: [deb, rpm]
    file_name_template: "{{ .ConventionalFileName }}"
    description: A terminal console for RabbitMQ clusters that shows what a change will do before it makes it
    homepage: https://github.com/warren/warren
    maintainer: The warren project
    section: admin
    contents:
      - src: README.md
        dst: /usr/share/doc/warren/README.md
      - src: docs/*
        dst: /usr/share/doc/warren/docs/
      - src: build/man/*
        dst: /usr/share/man/man1/
      - src: build/completions/warren.bash
        dst: /usr/share/bash-completion/completions/warren
      - src: build/completions/warren.fish
        dst: /usr/share/fish/vendor_completions.d/warren.fish
      - src: build/completions/warren.zsh
        dst: /usr/share/zsh/vendor-completions/_warren
        packager: deb
      - src: build/completions/warren.zsh
        dst: /usr/share/zsh/site-functions/_warren
        packager: rpm

checksum:
  name_template: checksums.txt
