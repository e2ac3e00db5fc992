// Command joinbus runs nodes, loads files and answers SQL.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func main() {
	ctx, signals := watchSignals()
	root := newRoot(signals)
	root.SetArgs(shieldComments(os.Args[1:]))
	root.SetIn(interruptibleFile{ctx, os.Stdin})
	root.SetOut(interruptibleFile{ctx, os.Stdout})
	err := root.ExecuteContext(ctx)
	var signalled signalError
	switch {
	case err == nil:
	case errors.Is(err, syscall.EPIPE): // the reader, such as head, has had enough
		os.Exit(signalError(syscall.SIGPIPE).status())
	case errors.As(context.Cause(ctx), &signalled):
		printError(os.Stderr, signalled)
		os.Exit(signalled.status())
	case errors.Is(err, errLogged):
		os.Exit(1)
	default:
		printError(os.Stderr, err)
		os.Exit(1)
	}
}

func newRoot(signals *signals) *cobra.Command {
	root := &cobra.Command{
		Use:   "joinbus",
		Short: "A distributed SQL join engine on NATS",
		Long: `joinbus is a distributed SQL join engine on NATS.

Every flag can also be set in the environment: --false-positive-rate is
JOINBUS_FALSE_POSITIVE_RATE.`,
		Example: `  joinbus demo
  joinbus sql -t orders=orders.csv 'SELECT count(*) FROM orders'
  joinbus serve --data ./data`,
		Version:           version(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return readEnvironment(cmd.Flags()) },
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})
	root.AddCommand(newDemo(), newServe(), newLoad(), newSQL(signals), newStatus(), newDrain(), newRegister(), newBackup(), newRestore())
	return root
}

var leadingComment = regexp.MustCompile(`^--([^=\n]*|[ \t-].*)\n`)

// shieldComments keeps SQL that begins with a comment from being taken for a flag.
func shieldComments(args []string) []string {
	for i, arg := range args {
		if leadingComment.MatchString(arg) {
			args[i] = " " + arg
		}
	}
	return args
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// natsVariable annotates a flag with the variable that the nats command reads for it.
const natsVariable = "nats-variable"

// readEnvironment fills in the flags that were not given. They stay unchanged
// in pflag's sense, so a variable never conflicts with a flag.
func readEnvironment(flags *pflag.FlagSet) error {
	var failures []error
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed || flag.Annotations[cobra.FlagSetByCobraAnnotation] != nil {
			return
		}
		own := "JOINBUS_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		for _, name := range append([]string{own}, flag.Annotations[natsVariable]...) {
			if value := os.Getenv(name); value != "" {
				if err := flag.Value.Set(value); err != nil {
					failures = append(failures, fmt.Errorf("$%s: %w", name, err))
				}
				return
			}
		}
	})
	return errors.Join(failures...)
}
