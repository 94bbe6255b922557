package publisher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func (a *app) forgetCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "forget {ID | --all}",
		Short: "Remove a document or a whole session",
		Example: `  publisher forget -s demo limits --kind knowledge
  publisher forget -s demo --all --erase`,
		Args: cobra.MaximumNArgs(1),
	}
	body, flags := fields{}, command.Flags()
	body.value(flags, "kind", "forget only the document of this `kind` (default: every kind with that id)")
	all := flags.Bool("all", false, "forget the whole session")
	erase := flags.Bool("erase", false, "also remove the stored bytes, for good")
	wait := flags.Bool("wait", true, "wait until a worker has completed it")
	key := addKeyFlag(flags)

	command.RunE = action(func(ctx context.Context, args []string) error {
		if *all == (len(args) == 1) {
			return cli.Usagef("name one document, or give --all for the whole session")
		}
		if body["kind"] == "" { // an unset shell variable must not widen it to every kind
			return cli.Usagef("--kind is empty: name a kind, or leave the flag out")
		}
		body["all"], body["erase"] = *all, *erase
		if !*all {
			body["id"] = args[0]
		}
		forget, err := decodeFields(body, event.DecodeForget)
		if err != nil {
			return err
		}
		others, followUpErr := a.forgetInFollowUps(ctx, forget, *wait)
		if followUpErr != nil {
			followUpErr = fmt.Errorf("follow-ups of the turn may still repeat its prompt: %w", followUpErr)
		}
		if !*wait {
			return cmp.Or(a.publish(ctx, forget, "a forget", forget.ID, *key), followUpErr)
		}
		forgotten, err := inSession(ctx, a, forget, func(c *client.Client, ctx context.Context, session string, forget event.Forget) (event.Forgotten, error) {
			return c.Forget(ctx, session, forget, publishOptions(*key)...)
		})
		if err != nil {
			return err
		}
		return errors.Join(a.showForgotten(addReports(forgotten, others)), followUpErr)
	})
	return command
}

func (a *app) showForgotten(forgotten event.Forgotten) error {
	text := fmt.Sprintf("Forgot %s in session %s.", describeForget(forgotten.Forget), a.session)
	if forgotten.Erase {
		text += fmt.Sprintf(" Erased %s.", count(forgotten.Erased, "event"))
	}
	if len(forgotten.Briefed) > 0 {
		text += "\nIt was in the briefs of: " + cli.Line(strings.Join(forgotten.Briefed, ", "))
	}
	if err := a.show(forgotten, text); err != nil || len(forgotten.NotErased) == 0 {
		return err
	}
	reasons := make([]string, len(forgotten.NotErased))
	for i, reason := range forgotten.NotErased {
		reasons[i] = reason.Message
	}
	return fmt.Errorf("not everything was erased: %s", strings.Join(reasons, "; "))
}

func describeForget(forget event.Forget) string {
	if forget.All {
		return "everything"
	}
	return cli.Line(forget.Kind + " " + forget.ID)
}
