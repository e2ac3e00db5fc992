package contender

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"github.com/joinbus/joinbus/tests/internal/answer"
)

//go:embed spark.py
var sparkScript string

// Spark is a session in local mode that reads Parquet.
type Spark struct {
	*process
	shuffled int64 // by all queries so far
}

type sparkReply struct {
	Columns  []column
	Rows     [][]any
	Shuffled int64
	Error    string
}

// StartSpark runs the pyspark of a conda environment, with its temporary files in scratch.
func StartSpark(ctx context.Context, prefix, scratch, log string, sources []Source) (*Spark, error) {
	python := filepath.Join(prefix, "bin", "python")
	env := []string{"JAVA_HOME=" + filepath.Join(prefix, "lib", "jvm"), "PYSPARK_PYTHON=" + python, "SPARK_LOCAL_IP=127.0.0.1", "TMPDIR=" + scratch}
	p, err := start(ctx, log, env, python, "-c", sparkScript, scratch, strconv.Itoa(runtime.NumCPU()))
	if err != nil {
		return nil, err
	}
	s := &Spark{process: p}
	for _, source := range sources {
		if _, err := s.ask(ctx, fmt.Sprintf("CREATE TEMPORARY VIEW %s USING parquet OPTIONS (path %q)", source.Table, source.Path)); err != nil {
			s.Stop()
			return nil, err
		}
	}
	return s, nil
}

// ask runs a statement. The empty one reads the shuffle counter.
func (s *Spark) ask(ctx context.Context, sql string) (reply sparkReply, err error) {
	if err = s.call(ctx, sql, &reply); reply.Error != "" {
		err = errors.New(reply.Error)
	}
	return reply, err
}

func (s *Spark) Query(ctx context.Context, sql string) (*answer.Table, Traffic, error) {
	sql = forPeers(sql)
	start := time.Now()
	reply, err := s.ask(ctx, sql)
	table := tableOf(start, reply.Columns, reply.Rows)
	counter, counterErr := s.ask(ctx, "")
	if counterErr != nil {
		return nil, Traffic{}, errors.Join(err, counterErr)
	}
	traffic := Traffic{Bytes: counter.Shuffled - s.shuffled}
	s.shuffled = counter.Shuffled
	return table, traffic, err
}
