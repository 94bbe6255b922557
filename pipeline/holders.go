package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/taskbrief/taskbrief/internal/catchup"
	"github.com/taskbrief/taskbrief/internal/journal"
	"github.com/taskbrief/taskbrief/internal/quotes"
	"github.com/taskbrief/taskbrief/internal/retry"
	"github.com/taskbrief/taskbrief/internal/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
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
func (s *service) briefsHolding(ctx context.Context, d delivery, forget event.Forget) ([]retainedBrief, error) {
	var scan briefScan
	for scan.after < d.Seq {
		shared, err, _ := s.holderScans.Do(d.session, func() (any, error) { return s.scanBriefs(ctx, d.session) })
		if err != nil {
			return nil, err
		}
		scan = shared.(briefScan)
	}
	redacted := forget // a hit shows an id that looks like a secret in this form
	redacted.ID = scrub.Secrets(forget.ID)
	names := func(key event.Key) bool { return catchup.Names(forget, key) || catchup.Names(redacted, key) }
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

func (s *service) scanBriefs(ctx context.Context, session string) (briefScan, error) {
	tail, err := s.journal.Tail(ctx)
	if err != nil {
		return briefScan{}, err
	}
	if err := s.awaitTasks(ctx, tail.Seq); err != nil {
		return briefScan{}, err
	}
	readies := quotes.Subject(s.ns, session)
	scan := briefScan{after: tail.Seq}
	err = s.journal.Scan(ctx, journal.Range{Subjects: []string{readies}}, func(record journal.Record) error {
		if brief := s.readBrief(record, session); brief.own != nil || brief.quoted != nil {
			scan.briefs = append(scan.briefs, brief)
		}
		return nil
	})
	return scan, err
}

// awaitTasks gives the tasks up to a sequence time to get their briefs, which may yet quote what is being forgotten.
// It gives up after as long as a dead worker's tasks need to reach another.
func (s *service) awaitTasks(ctx context.Context, seq uint64) error {
	err := retry.For(ctx, 2*s.config.ackWait, func() error {
		finished, err := s.finished(ctx, taskQueue, seq)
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

func (s *service) readBrief(record journal.Record, session string) retainedBrief {
	var ready event.Ready
	if json.Unmarshal(record.Data, &ready) != nil {
		return retainedBrief{} // not a worker's
	}
	_, home := s.ns.Split(record.Subject)
	brief := retainedBrief{seq: record.Seq, taskSeq: ready.Brief.Seq, subject: record.Subject, taskID: ready.ID}
	for _, quote := range quotes.In(ready, home, session) {
		if quote.Place == quotes.Definition {
			brief.own = append(brief.own, quote.Key)
		} else {
			brief.quoted = append(brief.quoted, quote.Key)
		}
	}
	return brief
}
