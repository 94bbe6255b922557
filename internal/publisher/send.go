package publisher

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/publisher/project"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

var errUnknownType = errors.New(`its fields do not show what type of event it is: add "type" (task, result, knowledge or forget), or give --type`)

func (a *app) sendCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "send [FILE...]",
		Short: "Publish the events in files or on standard input",
		Long: `Publish the events in files or on standard input, in order.

A file holds JSON Lines, an array, or objects one after another. An event's type is that
of --type, or else its "type" field, or else what its fields show. A forget must say so.
An event may be the data of a CloudEvent, or stand in {"type", "session", "event"} as export
and watch --json print it. Lines that start with # or // are comments.

Everything is checked before anything is sent. If sending stops half way, the error gives
the --skip to resume with.`,
		Example: `  publisher send -s demo events.jsonl
  jq '.notes' backup.json | publisher send -s demo --type knowledge`,
	}
	flags := command.Flags()
	typeName := flags.String("type", "", "`type` of every event: task, result, knowledge or forget")
	dryRun := flags.Bool("dry-run", false, "check the events and print them as they were read, but send nothing")
	skip := flags.Uint("skip", 0, "leave out this `number` of events at the start, to resume")
	key := addKeyFlag(flags)

	command.RunE = action(func(ctx context.Context, paths []string) error {
		kind := inputKind(*typeName)
		if kind == "" && *typeName != "" {
			return cli.Usagef("--type %q is unknown: use task, result, knowledge or forget", *typeName)
		}
		ownSession := sync.OnceValue(func() string { return a.sessionOf(project.Find(".")) })
		entries, err := a.readBatch(paths, func(object textfile.Object) (client.Outgoing, error) {
			out, err := parseEvent(object, kind, a.session)
			if err != nil && a.session == "" && project.Find(".").IsRepository() { // it may only lack a session
				if inOwn, err := parseEvent(object, kind, ownSession()); err == nil {
					return inOwn, nil
				}
			}
			return out, err
		})
		if err != nil {
			return err
		}
		if *key != "" {
			for i := range entries {
				entries[i].Key = fmt.Sprintf("%s/%d", *key, i)
			}
		}
		entries = entries[min(*skip, uint(len(entries))):]
		if *dryRun {
			return a.printEntries(entries)
		}
		receipts, err := a.sendBatch(ctx, entries, func(done int) string {
			return fmt.Sprintf("resume with --skip %d", int(*skip)+done)
		})
		if err != nil {
			return err
		}
		return a.showSent(receipts)
	})
	return command
}

// parseEvent reads an object of the given kind, or works the kind out if that is empty.
func parseEvent(object textfile.Object, kind, session string) (client.Outgoing, error) {
	found := object.Fields()
	if stated, ownSession, body, ok := unwrap(found); ok {
		if kind != "" && kind != stated {
			return client.Outgoing{}, fmt.Errorf("its type is %s, which contradicts --type", stated)
		}
		return parseBody(stated, cmp.Or(session, ownSession), body)
	}
	stated, body := inputKind(textfile.String(found["type"])), object.Data
	data, isCloudEvent := event.CloudEventData(body)
	if isCloudEvent && gjson.ParseBytes(data).IsObject() {
		found = textfile.Object{Data: data}.Fields()
	}
	// A task's own fields pass through, so there a "type" may mean anything.
	if stated != "" && kind != "" && kind != stated && kind != subject.Created {
		return client.Outgoing{}, fmt.Errorf("its type is %s, which contradicts --type", stated)
	}
	if kind = cmp.Or(kind, stated, kindByFields(found)); kind == "" {
		return client.Outgoing{}, errUnknownType
	}
	if stated == subject.Forget && kind == stated && !isCloudEvent {
		body = withoutType(body)
	}
	return parseBody(kind, session, body)
}

// withoutType removes the field that a forget would refuse as unknown. Repeated keys stay, to be refused.
func withoutType(object []byte) []byte {
	var members []string
	for key, value := range gjson.ParseBytes(object).ForEach {
		if !strings.EqualFold(key.Str, "type") {
			members = append(members, key.Raw+":"+value.Raw)
		}
	}
	return []byte("{" + strings.Join(members, ",") + "}")
}

// kindByFields returns the one kind that an object's fields point to, or "". It never guesses a forget.
func kindByFields(found map[string]json.RawMessage) string {
	has := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return len(found[name]) > 0 && string(found[name]) != `""` })
	}
	isKnowledge := has("content", "text", "messages", "summary") && !has("subject") || has("title") && !has("subject", "description")
	isResult := has("output", "error") || has("taskid") && !isKnowledge
	isTask := has("description") || has("subject") && !isResult
	kinds := map[string]bool{subject.Knowledge: isKnowledge, subject.Result: isResult, subject.Created: isTask}
	maps.DeleteFunc(kinds, func(_ string, fits bool) bool { return !fits })
	if len(kinds) != 1 || has("subject") && has("content", "text") {
		return ""
	}
	return slices.Collect(maps.Keys(kinds))[0]
}

func (a *app) printEntries(entries []entry) error {
	for _, e := range entries {
		typeName := strings.ToLower(strings.TrimPrefix(fmt.Sprintf("%T", e.Input), "event."))
		if err := a.printJSON(envelope{Type: typeName, Session: e.Session, Event: e.Input}); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) showSent(receipts []client.Receipt) error {
	var sent struct {
		Stored     int `json:"stored"`
		Duplicates int `json:"duplicates"`
	}
	for _, receipt := range receipts {
		sent.Stored++
		if receipt.Duplicate {
			sent.Duplicates++
		}
	}
	text := fmt.Sprintf("Stored %s.", count(sent.Stored, "event"))
	if sent.Duplicates > 0 {
		text += fmt.Sprintf(" The stream already held %d of them.", sent.Duplicates)
	}
	return a.show(sent, text)
}
