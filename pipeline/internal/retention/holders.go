package retention

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

// retainedBrief is a ready event that is still in the stream, and the documents of one session that it quotes.
type retainedBrief struct {
	seq, taskSeq uint64
	subject      string
	taskID       string
	// quoted is what the brief gave the agent. own is the task definitions that the event also has text of.
	own    []event.Key
	quoted []event.Key
	// onlyOwn says that a forget names nothing that was quoted.
	onlyOwn bool
}

type briefScan struct {
	briefs []retainedBrief
	// after is a sequence that the scan started after: it saw the brief of every task before that.
	after uint64
}

var errNotYet = errors.New("not yet")

// briefsHolding finds the ready events that hold what a forget names. Forgets that come together share one scan.
func (k *Keeper) briefsHolding(ctx context.Context, d answer.Delivery, forget event.Forget) ([]retainedBrief, error) {
	var scan briefScan
	for scan.after < d.Seq {
		shared, err, _ := k.holderScans.Do(d.Session, func() (any, error) { return k.scanBriefs(ctx, d.Session) })
		if err != nil {
			return nil, err
		}
		scan = shared.(briefScan)
	}
	named, redacted := document.Forgets(forget), document.Forgets(forget)
	redacted.ID = scrub.Secrets(forget.ID) // a hit shows an id that looks like a secret in this form
	names := func(key event.Key) bool { return named.Names(key) || redacted.Names(key) }
	var holding []retainedBrief
	for _, brief := range scan.briefs {
		brief.onlyOwn = !slices.ContainsFunc(brief.quoted, names)
		// A later task's brief quotes a later document of the same name, if any.
		if brief.taskSeq < d.Seq && (!brief.onlyOwn || slices.ContainsFunc(brief.own, names)) {
			holding = append(holding, brief)
		}
	}
	return holding, nil
}

func (k *Keeper) scanBriefs(ctx context.Context, session string) (briefScan, error) {
	tail, err := k.Journal.Tail(ctx)
	if err != nil {
		return briefScan{}, err
	}
	if err := k.awaitTasks(ctx, tail.Seq); err != nil {
		return briefScan{}, err
	}
	readies := document.QuotingSubject(k.Journal.Namespace, session)
	scan := briefScan{after: tail.Seq}
	err = k.Journal.Scan(ctx, journal.Range{Subjects: []string{readies}}, func(record journal.Record) error {
		if brief := k.readBrief(record, session); brief.own != nil || brief.quoted != nil {
			scan.briefs = append(scan.briefs, brief)
		}
		return nil
	})
	return scan, err
}

// awaitTasks gives the tasks up to a sequence time to get their briefs, which may yet quote what is being forgotten.
// It gives up after as long as a dead worker's tasks need to reach another.
func (k *Keeper) awaitTasks(ctx context.Context, seq uint64) error {
	err := retry.For(ctx, 2*k.AckWait, func() error {
		finished, err := answer.Tasks.Finished(ctx, k.Journal, seq)
		if err == nil && finished < seq {
			return errNotYet
		}
		return err
	})
	if errors.Is(err, errNotYet) {
		return nil
	}
	return err
}

func (k *Keeper) readBrief(record journal.Record, session string) retainedBrief {
	var ready event.Ready
	if json.Unmarshal(record.Data, &ready) != nil {
		return retainedBrief{} // not a worker's
	}
	_, home := k.Journal.Namespace.Split(record.Subject)
	brief := retainedBrief{seq: record.Seq, taskSeq: ready.Brief.Seq, subject: record.Subject, taskID: ready.ID}
	for _, quote := range document.Quotes(ready, home, session) {
		if quote.Place == document.Definition {
			brief.own = append(brief.own, quote.Key)
		} else {
			brief.quoted = append(brief.quoted, quote.Key)
		}
	}
	return brief
}
