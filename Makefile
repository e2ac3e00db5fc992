# The tests directory is a Go module of its own, because DuckDB needs cgo.

.PHONY: test race lint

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
