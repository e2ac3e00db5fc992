# The tests directory is a Go module of its own, because DuckDB needs cgo.

.PHONY: test race lint fuzz

# Many tests wait for elections, so more run at once than a small machine has cores. `make lint` vets.
TEST = test -vet=off -p 3 -parallel 4

test:
	go $(TEST) ./...
	go -C tests $(TEST) -count=1 ./...

# Left out: packages that start no goroutines, and two slow ones. The nodes' tests drive the catalog.
UNRACED = /(catalog|cmd/joinbus|subjects|ring|internal/(arrowconv|backup|envelope|expr|plan|plan/.*|scalar|sql|vector))$$
# The detector is slow, so of the whole-system tests it gets those with the most concurrency.
RACED = Random|TPCH|HotKeys|Index|Concurrent|Restart|Abandoned|Damaged|LittleMemory|Streams

race:
	go $(TEST) -race -short $$(go list ./... | grep -Ev '$(UNRACED)')
	go -C tests $(TEST) -race -short . -queries 100 -scale 0.01 -run '$(RACED)'

lint:
	@! go list -deps -f '{{if and .CgoFiles (not .Standard)}}{{.ImportPath}} needs cgo{{end}}' ./... | grep .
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
