package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/peterh/liner"
	"github.com/spf13/cobra"

	"github.com/joinbus/joinbus"
	"github.com/joinbus/joinbus/internal/output"
	"github.com/joinbus/joinbus/internal/sql"
)

const shellHelp = `End a statement with a semicolon. Tab completes tables and columns; Ctrl-C cancels.
  \d          list the tables
  \d TABLE    describe a table
  \timing     show or hide the time that each statement takes
  \q          leave, as Ctrl-D does
`

// completionTimeout bounds how long Tab may wait for the cluster.
const completionTimeout = 2 * time.Second

type shell struct {
	*session
	ctx     context.Context
	signals *signals
	editor  *liner.State
	names   []string // for completion; nil until needed, and after each statement
}

func runShell(cmd *cobra.Command, signals *signals, session *session) error {
	s := &shell{session: session, ctx: cmd.Context(), signals: signals, editor: liner.NewLiner()}
	defer s.editor.Close()
	// Between a statement and the next prompt, Ctrl-C is a signal, and a second press must not end the shell.
	ignore := context.CancelFunc(func() {})
	signals.onInterrupt.Store(&ignore)
	s.timing = true
	s.editor.SetCtrlCAborts(true)
	s.editor.SetMultiLineMode(true)
	s.editor.SetTabCompletionStyle(liner.TabPrints)
	s.editor.SetWordCompleter(s.complete)
	history, err := s.openHistory()
	if err != nil {
		printError(s.log, fmt.Errorf("history will not be kept: %w", err))
	} else {
		defer history.Close()
	}
	fmt.Fprintf(s.log, "joinbus %s. Type \\? for help.\n", version())
	for {
		entry, err := s.read()
		switch {
		case errors.Is(err, liner.ErrPromptAborted):
			continue
		case errors.Is(err, io.EOF):
			fmt.Fprintln(s.log)
			return nil
		case err != nil:
			return err
		}
		line := historyLine(entry)
		s.editor.AppendHistory(line)
		if history != nil {
			fmt.Fprintln(history, line)
		}
		if leave := s.obey(entry); leave {
			return nil
		}
	}
}

// openHistory reads the history, and returns its file for appending, which several shells can share.
func (s *shell) openHistory() (*os.File, error) {
	dir, err := os.UserConfigDir()
	if err != nil {
		return nil, err
	}
	dir = filepath.Join(dir, "joinbus")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, "history"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	saved, err := io.ReadAll(file)
	for line := range strings.Lines(string(saved)) {
		s.editor.AppendHistory(strings.TrimSuffix(line, "\n"))
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

var quotedOrComment = regexp.MustCompile(`'[^']*'|"[^"]*"|--[^\n]*`)

// historyLine puts an entry on one line, without the comments that would then swallow the rest.
func historyLine(entry string) string {
	entry = quotedOrComment.ReplaceAllStringFunc(entry, func(match string) string {
		if strings.HasPrefix(match, "--") {
			return ""
		}
		return match
	})
	return strings.TrimSpace(strings.ReplaceAll(entry, "\n", " "))
}

// read returns one backslash command, or lines up to the end of a statement.
func (s *shell) read() (string, error) {
	var entry string
	for prompt := "joinbus> "; ; {
		line, err := interruptible(s.ctx, func() (string, error) { return s.editor.Prompt(prompt) })
		if err != nil {
			return "", err
		}
		switch word := strings.TrimSpace(line); {
		case entry == "" && word == "":
			continue
		case entry == "" && (word[0] == '\\' || slices.Contains([]string{"help", "exit", "quit"}, word)):
			return word, nil
		}
		if entry += line + "\n"; sql.Complete(entry) {
			return entry, nil
		}
		prompt = "     ... "
	}
}

func (s *shell) obey(entry string) (leave bool) {
	command, argument, _ := strings.Cut(strings.TrimRight(entry, ";\n"), " ")
	switch {
	case command == `\q` || command == "exit" || command == "quit":
		return true
	case command == `\timing`:
		s.timing = !s.timing
		fmt.Fprintln(s.log, map[bool]string{true: "Timing is on.", false: "Timing is off."}[s.timing])
	case command == `\d` && argument != "":
		s.execute("DESCRIBE " + argument)
	case command == `\d` || command == `\dt`:
		s.execute("SHOW TABLES")
	case command == "help" || strings.HasPrefix(command, `\`):
		fmt.Fprint(s.log, shellHelp)
	default:
		s.execute(entry)
	}
	return false
}

func (s *shell) execute(script string) {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	between := s.signals.onInterrupt.Swap(&cancel)
	defer s.signals.onInterrupt.Store(between)
	s.names = nil
	switch err := s.run(ctx, script); {
	case errors.Is(err, errNoSQL):
	case err != nil && ctx.Err() != nil:
		fmt.Fprintln(s.log, "cancelled")
	case err != nil:
		printError(s.log, err)
	}
}

var (
	lastWord  = regexp.MustCompile(`"?[\pL\pN_]*$`)
	plainName = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)
)

func (s *shell) complete(line string, cursor int) (head string, completions []string, tail string) {
	if s.names == nil {
		ctx, cancel := context.WithTimeout(s.ctx, completionTimeout)
		defer cancel()
		if status, err := s.client.Status(ctx); err == nil {
			s.names = namesOf(status)
		}
	}
	head, completions, tail = completeName(s.names, line, cursor)
	// With nothing to complete, a tab is a space, as it is in pasted SQL.
	if before := string([]rune(line)[:cursor]); len(completions) == 0 || strings.TrimSpace(before) == "" {
		return before, []string{" "}, tail
	}
	return head, completions, tail
}

func namesOf(status *joinbus.Status) []string {
	var names []string
	for _, table := range status.Tables {
		names = append(names, table.Name)
		for _, column := range table.Columns {
			names = append(names, column.Name)
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name != output.Harmless(name) })
}

func completeName(names []string, line string, cursor int) (head string, completions []string, tail string) {
	runes := []rune(line)
	head, tail = string(runes[:cursor]), string(runes[cursor:])
	word := lastWord.FindString(head)
	prefix, quoted := strings.CutPrefix(strings.ToLower(word), `"`)
	for _, name := range names {
		if !strings.HasPrefix(strings.ToLower(name), prefix) {
			continue
		}
		if quoted || !plainName.MatchString(name) {
			name = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
		}
		completions = append(completions, name)
	}
	return strings.TrimSuffix(head, word), completions, tail
}
