package main

import (
	"errors"
	"io"
	"log/slog"

	"github.com/spf13/cobra"
)

// errLogged ends the program with a failure that the log already tells of.
var errLogged = errors.New("see the log")

type logFlags struct{ level, format string }

func (l *logFlags) add(cmd *cobra.Command) {
	choiceFlag(cmd, &l.level, "log-level", []string{"debug", "info", "warn", "error"}, "the least that is logged")
	choiceFlag(cmd, &l.format, "log-format", []string{"text", "json"}, "the format of the log")
}

func (l *logFlags) logger(w io.Writer) *slog.Logger {
	var level slog.Level
	cobra.CheckErr(level.UnmarshalText([]byte(l.level)))
	options := &slog.HandlerOptions{Level: level}
	if l.format == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

// failure keeps a JSON log all JSON, down to the error that ends it.
func (l *logFlags) failure(logger *slog.Logger, err error) error {
	if err == nil || l.format != "json" {
		return err
	}
	logger.Error("cannot serve", "error", err)
	return errLogged
}
