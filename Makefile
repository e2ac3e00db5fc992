# The tests directory is a Go module of its own, because DuckDB needs cgo.

.PHONY: test race lint fuzz

test:
	go test ./...
	go -C tests test -count=1 ./...

race:
	go test -race -short ./...
	go -C tests test -race -short . -queries 250 -scale 0.01

lint:
	go vet ./...
	go -C tests vet ./...
	golangci-lint run
	cd tests && golangci-lint run

# Runs each fuzz target whose name matches FUZZ, in turn.
FUZZ ?= .
FUZZTIME ?= 10s

fuzz:
	@grep -ro --include='*_test.go' --exclude-dir=tests '^func Fuzz[A-Za-z0-9_]*' . | sort | while IFS=': ' read -r file _ target; do \
		echo "$$target" | grep -Eq '$(FUZZ)' || continue; \
		echo "$$target in $$(dirname $$file)"; \
		go test -vet=off -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) $(FUZZFLAGS) $$(dirname $$file) || exit 1; \
	done
