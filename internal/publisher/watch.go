package publisher

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

var errEnough = errors.New("enough events")

// envelope is a stored event with what its subject and the stream say of it.
type envelope struct {
	Type    string    `json:"type"`
	Session string    `json:"session,omitempty"`
	Seq     uint64    `json:"seq,omitempty"`
	Stored  time.Time `json:"stored,omitzero"`
	Event   any       `json:"event"`

	imported bool
}

// asJSON returns a stored body for printing: as it is if it is JSON, or else as a string.
func asJSON(body []byte) any {
	if json.Valid(body) {
		return json.RawMessage(body)
	}
	return string(body)
}

func (a *app) watchCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "watch",
		Short: "Print events as they are stored, of one session or of all",
		Example: `  publisher watch
  publisher watch --types claim,result   # who takes which task, and how it ends
  publisher watch -s demo --types ready --from 1 --json`,
		Args: cobra.NoArgs,
	}
	var config client.WatchConfig
	flags := command.Flags()
	flags.StringSliceVar(&config.Types, "types", slices.Clone(subject.Outputs), "`types` of event; also claim, created, result, knowledge and forget")
	flags.Uint64Var(&config.From, "from", 0, "start at this `sequence`; 1 is the oldest (default: new events)")
	limit := flags.Uint("count", 0, "exit after this `number` of events")

	command.RunE = action(func(ctx context.Context, _ []string) error {
		known := slices.Concat(subject.Logged, subject.Outputs)
		for i, name := range config.Types {
			config.Types[i] = cmp.Or(inputKind(name), name)
			if !slices.Contains(known, config.Types[i]) {
				return cli.Usagef("--types: %q is not a type of event: use %s", name, strings.Join(known, ", "))
			}
		}
		c, err := a.connect()
		if err != nil {
			return err
		}
		config.Session = a.session
		seen := uint(0)
		err = c.Watch(ctx, config, func(e client.Event) error {
			line := fmt.Sprintf("%s %6d %-9s %s", e.Time.Local().Format(time.TimeOnly), e.Seq, e.Type, cli.Line(e.Session+" "+describeEvent(e)))
			if err := a.show(envelope{Type: e.Type, Session: e.Session, Seq: e.Seq, Stored: e.Time, Event: asJSON(e.Data)}, line); err != nil {
				return err
			}
			seen++
			if seen == *limit {
				return errEnough
			}
			return nil
		})
		if errors.Is(err, errEnough) || errors.Is(err, context.Cause(ctx)) { // an interrupt is how a watch ends
			return nil
		}
		return err
	})
	return command
}

func describeEvent(e client.Event) string {
	switch e.Type {
	case subject.Ready:
		return describeJSON(e.Data, func(r event.Ready) string { return r.ID + ": " + describeBrief(r.Brief) })
	case subject.Rejected:
		return describeJSON(e.Data, func(r event.Rejected) string { return fmt.Sprintf("event %d: %s", r.Seq, r.Message) })
	case subject.Forgotten:
		return describeJSON(e.Data, func(f event.Forgotten) string { return describeForget(f.Forget) })
	case subject.Claim:
		return describeJSON(e.Data, describeClaim)
	}
	input, refusal := inbound.ParseBody(e.Type, e.Session, e.Data)
	if refusal != nil {
		return "invalid: " + refusal.Message
	}
	switch input := input.(type) {
	case event.Forget:
		return describeForget(input)
	case event.Task:
		return withAttempt(input.ID, input.Attempt)
	case event.Result:
		return lists.JoinNonEmpty(": ", withAttempt(input.TaskID, input.Attempt), outcomeOf(input), whyFailed(input))
	}
	key, _ := document.KeyOf(e.Seq, input)
	return key.ID
}

func describeClaim(claim event.ClaimEvent) string {
	switch {
	case claim.Type == event.Claimed:
		return fmt.Sprintf("%s: claimed by %s", claim.TaskID, claim.Agent)
	case claim.Type == event.Expired:
		return fmt.Sprintf("%s: the lease of %s ended", claim.TaskID, claim.Agent)
	case claim.Type == event.Released && claim.Undelivered:
		return fmt.Sprintf("%s: put back, as %s had stopped waiting", claim.TaskID, claim.Agent)
	case claim.Type == event.Released && claim.Delay > 0:
		return fmt.Sprintf("%s: released by %s for %s", claim.TaskID, claim.Agent, time.Duration(claim.Delay).Round(time.Second))
	case claim.Type == event.Released:
		return fmt.Sprintf("%s: released by %s", claim.TaskID, claim.Agent)
	case claim.Type == event.Kept:
		return fmt.Sprintf("kept the state of %s through an erasure", count(len(claim.Runs), "task"))
	}
	return "not written by a worker"
}

func describeJSON[T any](data []byte, describe func(T) string) string {
	var decoded T
	if err := json.Unmarshal(data, &decoded); err != nil {
		return "unreadable: " + err.Error()
	}
	return describe(decoded)
}
