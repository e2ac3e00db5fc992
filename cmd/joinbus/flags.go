package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
)

// parsedFlag is a flag whose text is checked as it is set.
type parsedFlag struct {
	text, kind string
	parse      func(string) error
}

func (f *parsedFlag) String() string { return f.text }
func (f *parsedFlag) Type() string   { return f.kind }

func (f *parsedFlag) Set(text string) error {
	f.text = text
	return f.parse(text)
}

// choiceFlag adds a flag that takes one of the choices, and completes them.
func choiceFlag[T ~string](cmd *cobra.Command, target *T, name string, choices []string, usage string) {
	list := strings.Join(choices, ", ")
	cmd.Flags().Var(&parsedFlag{string(*target), "NAME", func(text string) error {
		if !slices.Contains(choices, text) {
			return fmt.Errorf("choose from %s", list)
		}
		*target = T(text)
		return nil
	}}, name, usage+": "+list)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}

func countFlag(cmd *cobra.Command, target *int, name, usage string) {
	cmd.Flags().Var(&parsedFlag{"", "N", func(text string) (err error) {
		if *target, err = strconv.Atoi(text); err != nil || *target < 1 {
			return errors.New("it must be a whole number above 0")
		}
		return nil
	}}, name, usage)
}

func sizeFlag(cmd *cobra.Command, target *int64, name, usage string) {
	cmd.Flags().Var(&parsedFlag{"", "SIZE", func(text string) error {
		size, err := humanize.ParseBytes(text)
		if err != nil || size == 0 || size > math.MaxInt64 {
			return errors.New("it must be a size such as 512MiB or 4GB")
		}
		*target = int64(size)
		return nil
	}}, name, usage)
}

func rateFlag(cmd *cobra.Command, target *float64, usage string) {
	cmd.Flags().Var(&parsedFlag{"", "P", func(text string) (err error) {
		if *target, err = strconv.ParseFloat(text, 64); err == nil && *target > 0 && *target < 1 {
			return nil
		}
		return errors.New("it must be above 0 and below 1, such as 0.01")
	}}, "false-positive-rate", usage)
}

// expectArgs is cobra.RangeArgs with a message that shows the usage.
func expectArgs(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("wrong number of arguments; the usage is: %s", cmd.UseLine())
		}
		return nil
	}
}
