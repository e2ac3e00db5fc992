package contender

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/tests/internal/answer"
	"github.com/joinbus/joinbus/tests/internal/engine"
	"github.com/joinbus/joinbus/tests/internal/script"
)

// Joinbus is `joinbus serve` and a client of it.
type Joinbus struct {
	*process
	program, url string
	client       engine.Joinbus
}

// StartJoinbus serves a data directory, on all cores or confined to one. It keeps one copy of each row, as the other engines do.
func StartJoinbus(ctx context.Context, program, dir, log string, nodes int, oneCore bool, flags ...string) (*Joinbus, error) {
	argv := []string{program, "serve", "--data", dir, "--nodes", strconv.Itoa(nodes), "--replicas", "1", "--listen", "127.0.0.1:0"}
	argv = append(argv, flags...)
	if oneCore {
		status, err := statusOf(os.Getpid())
		if err != nil {
			return nil, err
		}
		argv = append([]string{"taskset", "--cpu-list", fmt.Sprint(status.CpusAllowedList[0])}, argv...)
	}
	p, err := start(ctx, log, nil, argv...)
	if err != nil {
		return nil, err
	}
	j := &Joinbus{process: p, program: program}
	if _, err = fmt.Fscanf(p.out, "ready %s\n", &j.url); err == nil {
		j.client.Client, err = joinbus.Connect(j.url)
	}
	if err != nil {
		p.Stop()
		return nil, p.failure(fmt.Errorf("joinbus did not start: %w", err))
	}
	return j, nil
}

// URL returns where the server takes clients.
func (j *Joinbus) URL() string { return j.url }

// Engine returns the client.
func (j *Joinbus) Engine() *engine.Joinbus { return &j.client }

// Load runs `joinbus load` for each source.
func (j *Joinbus) Load(ctx context.Context, sources []Source) error {
	for _, source := range sources {
		command := exec.CommandContext(ctx, j.program, "load", "--server", j.url, source.Table, source.Path)
		if source.Key != "" {
			command.Args = append(command.Args, "--key", source.Key)
		}
		if output, err := command.CombinedOutput(); err != nil {
			return j.failure(fmt.Errorf("load %s: %w: %s", source.Table, err, output))
		}
	}
	return nil
}

func (j *Joinbus) Query(ctx context.Context, sql string) (*answer.Table, Traffic, error) {
	table, stats, err := j.client.QueryStats(ctx, sql, script.Settings{})
	return table, Traffic{stats.BytesExchanged, stats.MessagesExchanged}, err
}

func (j *Joinbus) Stop() {
	j.client.Client.Close()
	j.process.Stop()
}
