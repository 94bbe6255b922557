package publisher

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

type rejection struct {
	event.Rejected
	Time time.Time `json:"time"`
}

func (a *app) rejectedCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "rejected",
		Short: "List rejected inputs, show one, or resend it corrected",
		Example: `  publisher rejected
  publisher rejected show 41 > event.json
  publisher rejected resend 41 event.json`,
		Args: cobra.NoArgs,
	}
	last := command.Flags().Uint("last", 100, "list only this `number` of the newest; 0 lists all")
	command.RunE = action(func(ctx context.Context, _ []string) error { return a.listRejected(ctx, *last) })
	command.AddCommand(&cobra.Command{
		Use:     "show SEQ",
		Short:   "Print an input as it was stored",
		Example: `  publisher rejected show 41 > event.json`,
		Args:    cobra.ExactArgs(1),
		RunE:    action(a.showOriginal),
	}, &cobra.Command{
		Use:     "resend SEQ [FILE]",
		Short:   "Publish a corrected input, from a file or standard input, as the same type and to the same session",
		Example: `  publisher rejected show 41 | jq '.id = "t-7"' | publisher rejected resend 41`,
		Args:    cobra.RangeArgs(1, 2),
		RunE:    action(a.resend),
	})
	return command
}

func (a *app) listRejected(ctx context.Context, last uint) error {
	session := "*"
	if a.session != "" {
		if err := a.needSession(); err != nil {
			return err
		}
		session = a.session
	}
	stream, err := a.openStream(ctx)
	if err != nil {
		return err
	}
	var rejections []rejection
	total := 0
	err = stream.Scan(ctx, journal.Range{Subjects: []string{stream.Namespace.Event(subject.Rejected, session)}}, func(record journal.Record) error {
		if r := (rejection{Time: record.Time}); json.Unmarshal(record.Data, &r.Rejected) == nil {
			total++
			rejections = append(rejections, r)
			if last > 0 && uint(len(rejections)) > last {
				rejections = rejections[1:]
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if total > len(rejections) {
		a.note("these are the newest %d of %d: --last 0 lists all", len(rejections), total)
	}
	return a.showRejections(rejections)
}

func (a *app) showRejections(rejections []rejection) error {
	if a.asJSON {
		return printLines(a, rejections)
	}
	if len(rejections) == 0 {
		return a.show(nil, "No rejections.")
	}
	rows := [][]any{{"SEQ", "TIME", "SUBJECT", "ID", "REASON"}}
	for _, r := range rejections {
		rows = append(rows, []any{r.Seq, r.Time.Local().Format(time.DateTime), r.Subject, fmt.Sprintf("%.40s", r.ID), r.Message})
	}
	return a.show(nil, table(rows))
}

// original returns the input with a sequence, and its subject token.
func (a *app) original(ctx context.Context, seqText string) (record journal.Record, kind string, err error) {
	seq, err := strconv.ParseUint(seqText, 10, 64)
	if err != nil || seq == 0 {
		return record, "", cli.Usagef("%q is not a sequence: take one from the first column of publisher rejected", seqText)
	}
	stream, err := a.openStream(ctx)
	if err != nil {
		return record, "", err
	}
	record, found, err := stream.At(ctx, seq)
	kind, _ = stream.Namespace.Split(record.Subject)
	if err == nil && (!found || !slices.Contains(subject.Inputs, kind)) {
		err = cli.WithExit(exitNotFound, fmt.Errorf("the stream holds no input with sequence %d: it may have been erased", seq))
	}
	return record, kind, err
}

func (a *app) showOriginal(ctx context.Context, args []string) error {
	record, kind, err := a.original(ctx, args[0])
	if err != nil {
		return err
	}
	if a.asJSON {
		return a.printJSON(envelope{
			Type: kind, Session: inbound.Read(a.connection.Namespace, record).Session, Seq: record.Seq, Stored: record.Time, Event: asJSON(record.Data),
		})
	}
	return a.printVerbatim(string(record.Data))
}

func (a *app) resend(ctx context.Context, args []string) error {
	record, kind, err := a.original(ctx, args[0])
	if err != nil {
		return err
	}
	if session := inbound.Read(a.connection.Namespace, record).Session; session != "" {
		a.session = session // --session only stands in for one that the input lacked
	}
	entries, err := a.readBatch(args[1:], func(object textfile.Object) (client.Outgoing, error) {
		return parseEvent(object, kind, a.session)
	})
	if err != nil {
		return err
	}
	if len(entries) != 1 {
		return cli.WithExit(exitInvalid, fmt.Errorf("the correction holds %d events: give exactly one", len(entries)))
	}
	entries[0].Key = fmt.Sprintf("resend/%d/%x", record.Seq, fingerprint(entries[0].Input))
	receipts, err := a.sendBatch(ctx, entries, func(int) string { return "resending it within two minutes is safe" })
	if err != nil {
		return err
	}
	return a.showSent(receipts)
}
