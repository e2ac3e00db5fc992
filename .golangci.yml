version: "2"

run:
  timeout: 15m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - reassign
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    misspell:
      ignore-rules: [cancelled, cancelling]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: increment-decrement
        - name: indent-error-flow
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-declaration
    # Imports point only down the layout. Each "below-" rule names a layer and
    # the packages under it, none of which may import that layer. Tests may
    # reach upwards, to drive a package through its real callers.
    depguard:
      rules:
        protoactor:
          files: [$all, "!${base-path}/actors/**"]
          deny:
            - pkg: github.com/asynkron/protoactor-go
              desc: only the actors package uses the actor library
        parser:
          files: [$all, "!${base-path}/internal/sql/**"]
          deny:
            - pkg: github.com/sqlc-dev/oliphant
              desc: only internal/sql uses the parser
        pure:
          files:
            - "!$test"
            - "${base-path}/joinstate/**"
            - "${base-path}/ring/*.go"
            - "${base-path}/catalog/*.go"
            - "${base-path}/internal/{vector,scalar,expr,block,sql,plan,exec}/**"
            - "${base-path}/internal/standing/circuit/**"
          deny:
            - pkg: github.com/nats-io
              desc: this package is pure logic; NATS belongs in internal/bus or a store
        below-root:
          files: ["!$test", "${base-path}/{actors,catalog,internal,joinstate,ring,subjects}/**"]
          deny:
            - pkg: github.com/joinbus/joinbus$
            - pkg: github.com/joinbus/joinbus/cmd
        below-node:
          files:
            - "!$test"
            - "${base-path}/{actors,catalog,joinstate,ring,subjects}/**"
            - "${base-path}/internal/{bus,protocol,replica,statement,store,plan,exec,sql,expr,scalar,block,vector,fault}/**"
          deny:
            - pkg: github.com/joinbus/joinbus/internal/node
            - pkg: github.com/joinbus/joinbus/internal/ingest
        below-actors:
          files: ["!$test", "${base-path}/{catalog,internal,joinstate,ring,subjects}/**", "!${base-path}/internal/node/**"]
          deny:
            - pkg: github.com/joinbus/joinbus/actors
        below-bus:
          files:
            - "!$test"
            - "${base-path}/{catalog,joinstate,ring,subjects}/**"
            - "${base-path}/internal/{plan,exec,sql,expr,scalar,block,vector,fault}/**"
          deny:
            - pkg: github.com/joinbus/joinbus/internal/bus
            - pkg: github.com/joinbus/joinbus/internal/protocol
            - pkg: github.com/joinbus/joinbus/internal/replica
            - pkg: github.com/joinbus/joinbus/internal/statement
            - pkg: github.com/joinbus/joinbus/internal/store
            - pkg: github.com/joinbus/joinbus/internal/source
        below-plan:
          files:
            - "!$test"
            - "${base-path}/{catalog,joinstate,ring,subjects}/**"
            - "${base-path}/internal/{sql,expr,scalar,block,vector,fault}/**"
          deny:
            - pkg: github.com/joinbus/joinbus/internal/plan
            - pkg: github.com/joinbus/joinbus/internal/exec
        below-joinstate:
          files:
            - "!$test"
            - "${base-path}/{catalog,ring,subjects}/**"
            - "${base-path}/internal/{sql,expr,scalar,block,vector,fault}/**"
          deny:
            - pkg: github.com/joinbus/joinbus/joinstate
        below-catalog:
          files: ["!$test", "${base-path}/subjects/**", "${base-path}/internal/{sql,expr,scalar,block,vector,fault}/**"]
          deny:
            - pkg: github.com/joinbus/joinbus/catalog
            - pkg: github.com/joinbus/joinbus/ring
        below-expr:
          files: ["!$test", "${base-path}/subjects/**", "${base-path}/internal/{scalar,vector,fault}/**"]
          deny:
            - pkg: github.com/joinbus/joinbus/internal/sql
            - pkg: github.com/joinbus/joinbus/internal/expr
            - pkg: github.com/joinbus/joinbus/internal/block
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
