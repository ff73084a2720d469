version: "2"

run:
  timeout: 10m

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments:
            - allowTypesBefore: "*testing.T,testing.TB"
        - name: error-return
        - name: errorf
        - name: exported
          arguments: [disableStutteringCheck]
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-declaration
    depguard:
      # Imports point one way: cmd -> proxy -> mapping -> codec, and the stores -> mapping/store.
      rules:
        wiring:
          files: ["$all", "!$test", "!**/cmd/**", "!**/integration/**"]
          deny:
            - { pkg: github.com/lepusmq/lepus/cmd, desc: nothing imports a command }
            - { pkg: github.com/lepusmq/lepus/config, desc: only cmd and tests read settings }
            - { pkg: github.com/lepusmq/lepus/embedded, desc: only cmd and tests choose a store }
            - { pkg: github.com/lepusmq/lepus/pulsar, desc: only cmd and tests choose a store }
            - { pkg: github.com/lepusmq/lepus/integration, desc: only tests use test support }
            - { pkg: github.com/lepusmq/lepus/mapping/store/memory, desc: the memory store is for tests }
        pulsar-client:
          files: ["$all", "!$test", "!**/pulsar/*.go", "!**/integration/**"]
          deny:
            - { pkg: github.com/apache/pulsar-client-go, desc: only package pulsar talks to Pulsar }
        codec:
          files: ["**/codec/*.go", "!$test"]
          deny:
            - { pkg: github.com/lepusmq/lepus, desc: codec imports nothing of ours }
        mapping:
          files: ["**/mapping/**", "!$test"]
          deny:
            - { pkg: github.com/lepusmq/lepus/proxy, desc: mapping does not know client sockets }
        stores:
          files: ["**/pulsar/*.go", "**/embedded/*.go", "!**/cmd/**", "!$test"]
          list-mode: lax
          allow: [github.com/lepusmq/lepus/mapping/store]
          deny:
            - { pkg: github.com/lepusmq/lepus, desc: a store knows only the contracts in mapping/store }
        queue:
          files: ["**/mapping/queue/**", "!$test"]
          deny:
            - { pkg: github.com/lepusmq/lepus/mapping/cluster, desc: &apart "queue, cluster and topology never import each other" }
            - { pkg: github.com/lepusmq/lepus/mapping/topology, desc: *apart }
        cluster:
          files: ["**/mapping/cluster/**", "!$test"]
          deny:
            - { pkg: github.com/lepusmq/lepus/mapping/queue, desc: *apart }
            - { pkg: github.com/lepusmq/lepus/mapping/topology, desc: *apart }
        topology:
          files: ["**/mapping/topology/**", "!$test"]
          deny:
            - { pkg: github.com/lepusmq/lepus/mapping/cluster, desc: *apart }
            - { pkg: github.com/lepusmq/lepus/mapping/queue, desc: *apart }
  exclusions:
    generated: lax
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        linters: [bodyclose, gocognit]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
