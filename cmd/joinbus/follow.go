package main

import (
	"context"
	"fmt"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/output"
)

// follow writes a standing join's rows until it is interrupted, which is how it is meant to end.
func (s *session) follow(ctx context.Context, text string) error {
	rows, err := s.client.Follow(ctx, text)
	if err != nil {
		return err
	}
	fmt.Fprintln(s.log, "following; interrupt to stop")
	if err := rows.Write(s.out, s.format); ctx.Err() == nil {
		return err
	}
	return nil
}

// withNotices has the options report the messages that a standing join leaves out.
func (s *session) withNotices(options joinbus.Options) joinbus.Options {
	options.LeftOut = func(messages int, last string) {
		fmt.Fprintf(s.log, "joinbus: left out %s; %s\n", counted(int64(messages), "message"), output.Harmless(last))
	}
	return options
}
