package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/joinbus/joinbus/tests/internal/contender"
	"github.com/joinbus/joinbus/tests/internal/report"
)

// launch is what a starter needs. The starter fills in the run's load time and disk size.
type launch struct {
	*bench
	*workload
	run *report.Run
	log string
}

// starter returns an engine that holds the workload's tables.
type starter func(context.Context, launch) (contender.Contender, error)

// loader is an engine that can take the tables in.
type loader interface {
	contender.Contender
	Load(context.Context, []contender.Source) error
}

func (b *bench) findJoinbus(ctx context.Context) error {
	if *program == "" {
		root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/joinbus/joinbus").Output()
		if err != nil {
			return fmt.Errorf("run this in the tests directory, or give -joinbus: %w", err)
		}
		*program = filepath.Join(b.scratch, "joinbus")
		if err := command(ctx, "go", "build", "-C", strings.TrimSpace(string(root)), "-buildvcs=false", "-o", *program, "./cmd/joinbus"); err != nil {
			return err
		}
	}
	contents, err := os.ReadFile(*program)
	b.build = fmt.Sprintf("%x", sha256.Sum256(contents))
	return err
}

func startJoinbus(nodes int, oneCore bool) starter {
	return func(ctx context.Context, l launch) (contender.Contender, error) {
		dir := l.dir(fmt.Sprint("joinbus", nodes))
		if err := l.store(ctx, dir, l.build, func() (loader, error) {
			return contender.StartJoinbus(ctx, *program, dir, l.log, nodes, false)
		}); err != nil {
			return nil, err
		}
		if oneCore {
			l.run.Load = 0 // that was on all cores
		}
		return contender.StartJoinbus(ctx, *program, dir, l.log, nodes, oneCore)
	}
}

func startDuckDB(ctx context.Context, l launch) (contender.Contender, error) {
	dir := l.dir("duckdb")
	start := func() (loader, error) { return contender.StartDuckDB(ctx, filepath.Join(dir, "tables.duckdb"), l.log) }
	if err := l.store(ctx, dir, "", start); err != nil {
		return nil, err
	}
	return start()
}

func startTrino(ctx context.Context, l launch) (contender.Contender, error) {
	scratch, err := l.inPlace()
	if err != nil {
		return nil, err
	}
	trino, err := contender.StartTrino(ctx, *trinoEnv, scratch, l.log)
	if err != nil {
		return nil, err
	}
	if err := l.load(ctx, trino); err != nil {
		trino.Stop()
		return nil, err
	}
	return trino, nil
}

func startSpark(ctx context.Context, l launch) (contender.Contender, error) {
	scratch, err := l.inPlace()
	if err != nil {
		return nil, err
	}
	return contender.StartSpark(ctx, *sparkEnv, scratch, l.log, l.sources)
}

// inPlace prepares for an engine that queries the Parquet files, and returns a directory for its own.
func (l launch) inPlace() (scratch string, err error) {
	if l.run.Disk, err = l.readSources(); err != nil {
		return "", err
	}
	return os.MkdirTemp(l.scratch, "peer-")
}

// readSources brings the files into the page cache, so that the first engine to want them is not the one to wait.
func (l launch) readSources() (total int64, err error) {
	for _, source := range l.sources {
		file, err := os.Open(source.Path)
		if err != nil {
			return 0, err
		}
		n, err := io.Copy(io.Discard, file)
		if err := cmp.Or(err, file.Close()); err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}

func (l launch) dir(engine string) string {
	name := fmt.Sprintf("%s%g-%s", l.schema.Prefix, l.scale, engine)
	if l.unkeyed {
		name += "-unkeyed"
	}
	return filepath.Join(cmp.Or(*dataDir, l.scratch), name)
}

// loaded lies beside a directory that holds all the tables.
type loaded struct {
	Build string
	Time  time.Duration
}

// store loads the tables into dir, unless this build of the engine has done so.
// It stops the engine afterwards, so that the load is no part of the queries' peak memory.
func (l launch) store(ctx context.Context, dir, build string, start func() (loader, error)) (err error) {
	var record loaded
	marker := dir + ".json"
	text, _ := os.ReadFile(marker)
	if _, err := os.Stat(dir); err != nil || json.Unmarshal(text, &record) != nil || record.Build != build {
		if err := l.fill(ctx, dir, marker, start); err != nil {
			return err
		}
		record = loaded{build, l.run.Load}
		text, _ = json.Marshal(record) // a string and a number always encode
		if err := os.WriteFile(marker, text, 0o644); err != nil {
			return err
		}
	}
	l.run.Load = record.Time
	l.run.Disk, err = diskSize(dir)
	return err
}

func (l launch) fill(ctx context.Context, dir, marker string, start func() (loader, error)) error {
	_, err := l.readSources()
	if err := cmp.Or(err, os.RemoveAll(marker), os.RemoveAll(dir), os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	engine, err := start()
	if err != nil {
		return err
	}
	defer engine.Stop()
	return l.load(ctx, engine)
}

func (l launch) load(ctx context.Context, engine loader) error {
	syscall.Sync()
	start := time.Now()
	if err := engine.Load(ctx, l.sources); err != nil {
		return err
	}
	l.run.Load = time.Since(start)
	log.Printf("%s: loading took %.1f s", l.run.Name, l.run.Load.Seconds())
	return nil
}
