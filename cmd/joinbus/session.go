package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/output"
	"github.com/joinbus/joinbus/internal/sql"
)

var errNoSQL = errors.New("there is no SQL to run")

// session runs scripts and writes their results.
type session struct {
	client   *joinbus.Client
	format   string
	out, log io.Writer
	timing   bool
	bar      queryBar // shows nothing unless the client reports to it
	// following makes a standing join of a script's last statement.
	following bool

	results int
	stats   joinbus.Stats // of the last statement
}

func (s *session) run(ctx context.Context, script string) error {
	pieces, err := sql.Split(script)
	if err != nil {
		return locate(err, script, 0)
	}
	if len(pieces) == 0 {
		return errNoSQL
	}
	for i, piece := range pieces {
		run := s.statement
		if s.following && i == len(pieces)-1 {
			run = s.follow
		}
		if err := run(ctx, piece.Text); err != nil {
			return locate(err, script, piece.Offset)
		}
	}
	return nil
}

func (s *session) statement(ctx context.Context, text string) error {
	started := time.Now()
	s.bar.begin()
	defer s.bar.end()
	rows, err := s.client.Query(ctx, text)
	if err != nil {
		return err
	}
	defer rows.Close()
	hasResult := rows.Columns() != nil
	if hasResult {
		if s.results++; s.results > 1 && s.format == "parquet" {
			return errors.New("a Parquet file holds one result, and the script has more")
		}
	}
	if err := rows.Write(s.out, s.format); err != nil {
		return err
	}
	s.bar.end()
	s.stats = rows.Stats()
	var report []string
	if !hasResult {
		report = append(report, s.stats.Command)
	}
	if hasResult && s.timing || !hasResult && s.stats.Rows > 0 {
		report = append(report, counted(s.stats.Rows, "row"))
	}
	if s.stats.MessagesSkipped > 0 {
		report = append(report, counted(s.stats.MessagesSkipped, "unreadable message")+" skipped")
	}
	if s.timing {
		report = append(report, rounded(time.Since(started)).String())
	}
	if len(report) > 0 {
		fmt.Fprintln(s.log, output.Harmless(strings.Join(report, ", ")))
	}
	return nil
}
