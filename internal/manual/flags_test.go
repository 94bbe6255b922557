package manual

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/taskbrief/taskbrief/internal/agent"
	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/publisher"
	"github.com/taskbrief/taskbrief/internal/worker"
)

func programs() []*cobra.Command {
	return []*cobra.Command{worker.Command(), agent.Command(), publisher.Command()}
}

// withSubcommands returns the commands, each followed by all that are below it.
func withSubcommands(commands []*cobra.Command) (all []*cobra.Command) {
	for _, command := range commands {
		all = append(all, command)
		all = append(all, withSubcommands(command.Commands())...)
	}
	return all
}

// flagsPage writes the reference. A flag that several commands share has its row under the first of them.
type flagsPage struct {
	strings.Builder
	connection *pflag.FlagSet
	rows       map[string]bool
}

func row(flag *pflag.Flag) string {
	name := "`--" + flag.Name + "`"
	if flag.Shorthand != "" {
		name += ", `-" + flag.Shorthand + "`"
	}
	_, usage := pflag.UnquoteUsage(flag)
	if value := strings.Trim(flag.DefValue, "[]"); !slices.Contains([]string{"", "0", "false"}, value) {
		usage += " (default: `" + value + "`)"
	}
	return fmt.Sprintf("| %s | %s |\n", name, usage)
}

func (p *flagsPage) writeFlags(flags *pflag.FlagSet) {
	var rows, shared []string
	flags.SortFlags = false
	flags.VisitAll(func(flag *pflag.Flag) {
		isOfConnection := flags != p.connection && p.connection.Lookup(flag.Name) != nil
		switch {
		case flag.Hidden || isOfConnection:
		case p.rows[row(flag)]:
			shared = append(shared, "`--"+flag.Name+"`")
		default:
			p.rows[row(flag)] = true
			rows = append(rows, row(flag))
		}
	})
	if len(rows) > 0 {
		fmt.Fprintf(p, "\n| flag | |\n|---|---|\n%s", strings.Join(rows, ""))
	}
	if len(shared) > 0 {
		fmt.Fprintf(p, "\nAs above: %s.\n", strings.Join(shared, ", "))
	}
}

func (p *flagsPage) writeCommand(command *cobra.Command) {
	level := "##"
	if command.HasParent() {
		level = "###"
	}
	fmt.Fprintf(p, "\n%s %s\n\n", level, command.CommandPath())
	if _, arguments, _ := strings.Cut(command.Use, " "); command.HasParent() && arguments != "" {
		fmt.Fprintf(p, "`%s`: ", arguments)
	}
	if slices.Contains(describedInFull, command.CommandPath()) {
		fmt.Fprintf(p, "%s\n", command.Long)
	} else {
		fmt.Fprintf(p, "%s.\n", command.Short)
	}
	p.writeFlags(command.LocalFlags())
}

// describedInFull are the commands that no guide explains, so the page has their long descriptions.
var describedInFull = []string{"publisher send", "publisher export", "publisher import", "publisher eval"}

func TestTheFlagsPageIsCurrent(t *testing.T) {
	page := flagsPage{connection: pflag.NewFlagSet("connection", pflag.ContinueOnError), rows: map[string]bool{}}
	new(cli.Connection).AddFlags(page.connection, "")
	page.writeFlags(page.connection)
	for _, command := range withSubcommands(programs()) {
		page.writeCommand(command)
	}
	checkGenerated(t, "docs/flags.md", "flags", page.String()+"\n")
}

// manualPages leaves out the changelog, which names what is gone.
func manualPages(t *testing.T) []string {
	return slices.DeleteFunc(files(t, ".md"), func(page string) bool { return page == "CHANGELOG.md" })
}

// This covers the command lines that CI cannot run too, such as those that need a model.
func TestCommandLinesHaveOnlyTheirCommandsFlags(t *testing.T) {
	checked := 0
	for _, page := range manualPages(t) {
		text := read(t, page)
		lines := captures("(?m)^(?:\\$ )?((?:worker|agent|publisher) [^=].*)$", strings.Join(codeBlock.FindAllString(text, -1), "\n"))
		lines = append(lines, captures("`((?:worker|agent|publisher) [^`]*)`", text)...)
		for _, line := range lines {
			line, _, _ = strings.Cut(line, " -- ")
			words := strings.Fields(line)
			all := programs()
			program := all[slices.IndexFunc(all, func(command *cobra.Command) bool { return command.Name() == words[0] })]
			program.InitDefaultCompletionCmd()
			command, _, err := program.Find(words[1:])
			if err != nil {
				t.Errorf("%s: %s: %v", page, line, err)
			}
			for _, name := range captures(` --([\w-]+)`, line) {
				checked++
				if command.Flag(name) == nil && name != "help" {
					t.Errorf("%s: %s has no flag --%s", page, command.CommandPath(), name)
				}
			}
		}
	}
	if checked == 0 {
		t.Error("found no command line with a flag")
	}
}

func TestFlagsThatTheProseNamesExist(t *testing.T) {
	ofOtherPrograms := []string{"help", "allowedTools", "skip-git-repo-check", "scale"}
	commands := withSubcommands(programs())
	for _, page := range manualPages(t) {
		if path.Dir(page) != "docs" {
			continue
		}
		for _, name := range captures("`--([\\w-]+)", read(t, page)) {
			exists := slices.ContainsFunc(commands, func(command *cobra.Command) bool { return command.Flag(name) != nil })
			if !exists && !slices.Contains(ofOtherPrograms, name) {
				t.Errorf("%s names --%s, which no command has", page, name)
			}
		}
	}
}
