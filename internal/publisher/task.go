package publisher

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func (a *app) taskCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "task [SUBJECT]",
		Short: "Publish a task, and with --wait print its brief",
		Example: `  publisher task -s demo --wait "Fix large uploads that time out"
  publisher task -s demo --id t-3 --depends-on t-1,t-2 --file ticket.md
  publisher task -s demo --dry-run --explain "Fix large uploads that time out"`,
	}
	body, options, flags := fields{}, fields{}, command.Flags()
	body.value(flags, "id", "the task's `id` (default: a new one)")
	body.value(flags, "description", "the task's whole `text`")
	path := flags.StringP("file", "f", "", "read the description from this `file`, or - for standard input")
	body.value(flags, "role", "`name` of the role: worker, context_fill, code, architect, ask, debug or orchestrator")
	contexts := flags.StringArray("context", nil, "`file` to include whole in the brief; may be repeated")
	body.list(flags, "depends-on", "`ids` of the tasks whose results to include")
	body.toggle(flags, "wait-for-dependencies", "hold the task back until they have ended; with =30m, for that long at most")
	body.value(flags, "attempt", "`number` of this attempt; from 2, earlier failures are included")
	body.value(flags, "queue", "`name` of the queue from which agents claim it (default: default)")
	body.value(flags, "max-attempts", "`number` of attempts before its failure is final (default: the agent's)")
	recent := flags.StringArray("recent", nil, "recent conversation or tool output, as `text`; may be repeated")
	body.list(flags, "scopes", "shared `sessions` to search too")
	body.toggle(flags, "remember", "with =false, keep the task out of the index")
	options.addOptions(flags)
	options.toggle(flags, "enabled", "with =false, do not search")
	options.toggle(flags, "sections", "add the context's parts as data, for --json")
	wait := flags.BoolP("wait", "w", false, "wait for the brief, and print it")
	dryRun := flags.Bool("dry-run", false, "print the brief that the task would get, and store nothing")
	prompt := flags.Bool("prompt", false, "as --wait, but print only the prompt, to pipe into a model")
	key := addKeyFlag(flags)

	command.RunE = action(func(ctx context.Context, args []string) error {
		if body["wait_for_dependencies"] == "true" && len(args) > 0 && isLimit(args[0]) {
			return cli.Usagef("to give a time limit, write --wait-for-dependencies=%s", args[0])
		}
		body["subject"], body["recent"], body["auto_search"] = strings.Join(args, " "), *recent, options
		task, err := a.buildTask(body, *path, *contexts, *key)
		if err != nil {
			return err
		}
		var ready event.Ready
		switch {
		case *dryRun:
			ready, err = inSession(ctx, a, task, (*client.Client).Enrich)
		case *wait || *prompt:
			ready, err = a.awaitBrief(ctx, task, *key)
		default:
			return a.publish(ctx, task, "task", task.ID, *key)
		}
		if err != nil {
			return err
		}
		return a.showBrief(ready, *prompt)
	})
	return command
}

// isLimit catches a time limit that was typed after a space, and would become part of the subject.
func isLimit(arg string) bool { return cli.Duration(new(time.Duration), 0).Set(arg) == nil }

func (a *app) buildTask(body fields, descriptionPath string, contextPaths []string, key string) (event.Task, error) {
	if _, given := body["id"]; !given { // from the key, so that a repeat has the same id
		body["id"] = fmt.Sprintf("t-%.5x", sha256.Sum256([]byte(cmp.Or(key, rand.Text()))))
	}
	if err := a.setText(body, "description", nil, descriptionPath); err != nil {
		return event.Task{}, err
	}
	var documents []event.ContextDocument
	for _, path := range contextPaths {
		file, err := a.readFile(path)
		if err != nil {
			return event.Task{}, err
		}
		documents = append(documents, event.ContextDocument{Title: file.Name, Content: string(file.Text)})
	}
	body["context"] = documents
	typed, err := decodeFields(body, event.DecodeTask)
	if err != nil {
		return event.Task{}, err
	}
	if typed.WaitForDependencies.Enabled && !typed.Waits() {
		return event.Task{}, cli.Usagef("--wait-for-dependencies has nothing to wait for: name the tasks with --depends-on")
	}
	// A decoded task is sent as it was written. This copy is sent in the documented spelling.
	return event.Task{
		ID: typed.ID, Subject: typed.Subject, Description: typed.Description, Role: typed.Role,
		Context: typed.Context, DependsOn: typed.DependsOn, Attempt: typed.Attempt, Recent: typed.Recent,
		Scopes: typed.Scopes, Remember: typed.Remember, AutoSearch: typed.AutoSearch, WaitForDependencies: typed.WaitForDependencies,
		Queue: typed.Queue, MaxAttempts: typed.MaxAttempts,
	}, nil
}

func (a *app) showBrief(ready event.Ready, onlyPrompt bool) error {
	brief := ready.Brief
	a.noteWarnings(brief.Warnings)
	if onlyPrompt && !a.asJSON {
		if brief.Prompt == "" {
			return fmt.Errorf("%w: the prompt was left out to fit the payload limit: shorten the task or its context", client.ErrTooLarge)
		}
		return a.printVerbatim(brief.Prompt + "\n")
	}
	var out strings.Builder
	fmt.Fprintf(&out, "Task %s: %s\n", cli.Line(ready.ID), describeBrief(brief))
	for _, text := range []string{brief.Notice, brief.Context, describeDropped(brief.Dropped)} {
		if text != "" {
			fmt.Fprintf(&out, "\n%s\n", text)
		}
	}
	return a.show(ready, out.String())
}

func describeBrief(brief event.Brief) string {
	facts := []string{count(len(brief.Hits), "hit"), count(brief.Tokens, "token")}
	if len(brief.Restored) > 0 {
		facts = append(facts, count(len(brief.Restored), "restored segment"))
	}
	if len(brief.Missing) > 0 {
		facts = append(facts, "no result yet of "+strings.Join(brief.Missing, " or "))
	}
	if len(brief.Blocked) > 0 {
		facts = append(facts, "blocked by "+strings.Join(brief.Blocked, " and "))
	}
	if len(brief.Omitted) > 0 {
		facts = append(facts, strings.Join(brief.Omitted, " and ")+" left out")
	}
	if brief.Degraded {
		facts = append(facts, "degraded")
	}
	return cli.Line(strings.Join(facts, ", "))
}
