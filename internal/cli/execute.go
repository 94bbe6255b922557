// Package cli holds what the commands share: flags from the environment, the connection, logging and exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/taskbrief/taskbrief/internal/cli/version"
)

// Exit codes that every command shares.
const (
	ExitFailure     = 1
	ExitUsage       = 2
	ExitUnavailable = 3
	ExitInterrupted = 130
)

const (
	variablePrefix     = "TASKBRIEF_"
	variableAnnotation = "variable"
	yieldsAnnotation   = "yields"
)

type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

// WithExit makes [Execute] return code for err.
func WithExit(code int, err error) error { return exitError{err, code} }

// ExitCode returns the code that [WithExit] gave an error, or [ExitFailure].
func ExitCode(err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	return ExitFailure
}

// Usagef reports a mistake on the command line.
func Usagef(format string, args ...any) error {
	return WithExit(ExitUsage, fmt.Errorf(format, args...))
}

// Execute runs a command line, prints any error as one line, and returns the exit code.
//
// A flag that is not given is read from its variable: TASKBRIEF_FLAG for the root's flags and for
// --session, and TASKBRIEF_COMMAND_FLAG for a subcommand's, so that a stray TASKBRIEF_ALL does nothing.
func Execute(ctx context.Context, root *cobra.Command, args []string) int {
	root.SilenceErrors, root.SilenceUsage = true, true
	if root.Version == "" {
		root.Version = version.String()
	}
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean os.Args
	accepted := false
	prepare(root, variablePrefix, &accepted)

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	code, message := ExitCode(err), Line(err.Error())
	switch {
	case !accepted:
		code, message = ExitUsage, fmt.Sprintf("%s (see %s --help)", message, command.CommandPath())
	case ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))):
		code, message = ExitInterrupted, strings.Replace(message, context.Canceled.Error(), "interrupted", 1)
	}
	fmt.Fprintf(root.ErrOrStderr(), "%s: %s\n", root.Name(), message)
	return code
}

// prepare names each flag's variable, and has it read before the command's arguments are checked.
func prepare(command *cobra.Command, prefix string, accepted *bool) {
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Annotations[variableAnnotation] != nil { // it is its parent's too
			return
		}
		variable := prefix + upperSnake(flag.Name)
		if flag.Name == "session" {
			variable = variablePrefix + "SESSION"
		}
		_ = command.LocalFlags().SetAnnotation(flag.Name, variableAnnotation, []string{variable}) // the flag exists
		flag.Usage += " [$" + variable + "]"
	})
	for _, child := range command.Commands() {
		prepare(child, prefix+upperSnake(child.Name())+"_", accepted)
	}
	if !command.Runnable() {
		return
	}
	checkArgs := command.Args
	switch {
	case checkArgs == nil && command.HasSubCommands():
		checkArgs = cobra.NoArgs
	case checkArgs == nil:
		checkArgs = cobra.ArbitraryArgs
	}
	command.Args = func(command *cobra.Command, args []string) error {
		if err := readVariables(command.Flags()); err != nil {
			return err
		}
		err := errors.Join(checkArgs(command, args), command.ValidateRequiredFlags(), command.ValidateFlagGroups())
		*accepted = err == nil
		return err
	}
}

// Overrides makes a flag on the command line switch off the variables of others, which would conflict with it.
func Overrides(flags *pflag.FlagSet, name string, others ...string) {
	for _, other := range others {
		_ = flags.SetAnnotation(other, yieldsAnnotation, append(flags.Lookup(other).Annotations[yieldsAnnotation], name)) // the flag exists
	}
}

// Rivals is [Overrides] for flags of which only one may be given.
func Rivals(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		Overrides(flags, name, names...)
	}
}

func readVariables(flags *pflag.FlagSet) (err error) {
	given := map[string]bool{}
	flags.VisitAll(func(flag *pflag.Flag) { given[flag.Name] = flag.Changed })
	flags.VisitAll(func(flag *pflag.Flag) {
		if slices.ContainsFunc(flag.Annotations[yieldsAnnotation], func(name string) bool { return given[name] }) {
			return
		}
		for _, variable := range flag.Annotations[variableAnnotation] {
			// An env file that was saved on Windows leaves a carriage return behind.
			if text := strings.TrimSuffix(os.Getenv(variable), "\r"); text != "" && !flag.Changed && err == nil {
				if err = flags.Set(flag.Name, text); err != nil {
					err = fmt.Errorf("%s: %w", variable, err)
				}
			}
		}
	})
	return err
}

func upperSnake(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }
