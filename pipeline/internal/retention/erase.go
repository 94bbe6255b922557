package retention

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
	"github.com/taskbrief/taskbrief/pipeline/internal/catchup"
)

// maxNotedBriefedBytes keeps an erasure's note well within a small payload limit.
const maxNotedBriefedBytes = 256 << 10

// target is an event to erase.
type target struct {
	seq     uint64
	subject string
}

// eraseNote is what a resumed erasure could not work out again, once its events are going.
type eraseNote struct {
	Briefed []string `json:"briefed"`
	Omitted int      `json:"omitted"`
	Events  int      `json:"events"`
}

// erase removes the bytes of what a forget names. Its request stays unacknowledged until the report is stored, so
// any worker resumes it after a crash, by finding what is left.
func (k *Keeper) erase(ctx context.Context, d answer.Delivery, report event.Forgotten) error {
	// Reading the session at the request makes this worker drop its index. The others do as they pass the request.
	if err := k.Sessions.Reach(ctx, d.Position); err != nil {
		return err
	}
	if reader, err := k.Sessions.Read(ctx, d.Session, d.Position); reader.Index != nil {
		reader.Release()
	} else if ctx.Err() == nil {
		report.NotErased = notErased(nil, "index", "worker %s could not remove its index (%v): mend its disk, and restart it", k.WorkerID, err)
	}
	briefs, err := k.briefsHolding(ctx, d, report.Forget)
	if err != nil {
		return err
	}
	report.Briefed = taskIDs(briefs)
	if k.Journal.Adopted {
		report.NotErased = notErased(report.NotErased, "adopted_stream", "the worker did not make the stream %s, so its events were left as they are; only the indexes were erased", k.Journal.Name)
		return k.finishErasure(ctx, d, report)
	}

	noteName := "erase." + strconv.FormatUint(d.Seq, 10)
	if err := k.eraseEvents(ctx, d, briefs, noteName, &report); err != nil {
		return err
	}
	if err := k.finishErasure(ctx, d, report); err != nil {
		return err
	}
	return k.Journal.DeleteNote(ctx, noteName)
}

func (k *Keeper) eraseEvents(ctx context.Context, d answer.Delivery, briefs []retainedBrief, noteName string, report *event.Forgotten) error {
	targets, err := k.findTargets(ctx, d, report.Forget, briefs)
	if err != nil {
		return err
	}
	if err := k.BeforeRemoval(ctx); err != nil {
		return err
	}
	note, err := k.noteErasure(ctx, noteName, report.Briefed, len(targets))
	if err != nil {
		return err
	}
	if note.Events != len(targets) {
		report.Briefed, report.BriefedOmitted = note.Briefed, note.Omitted
	}
	free, laggards, err := k.awaitConsumers(ctx, d, targets)
	if err != nil {
		return err
	}
	for _, each := range free {
		if err := k.Journal.Erase(ctx, each.seq); err != nil {
			return err
		}
	}
	left := len(targets) - len(free)
	report.Erased = max(note.Events, len(targets)) - left
	if left > 0 {
		report.NotErased = notErased(report.NotErased, "unread", "%d events have not been read yet by %s: erase again when they have, or delete those consumers", left, strings.Join(laggards, ", "))
	}
	if report.Erased > 0 && k.Journal.Stream.CachedInfo().Config.Replicas > 1 {
		report.NotErased = notErased(report.NotErased, "replication_log", "the servers' replication logs may hold copies until they next compact them")
	}
	var expired uint64
	if err := k.Journal.Note(ctx, expiredNote, &expired); err != nil {
		return err
	}
	if len(targets) > 0 && targets[0].seq < expired {
		report.NotErased = notErased(report.NotErased, "expired_outputs", "briefs that have expired may have quoted it, and the server keeps their bytes until it compacts their block")
	}
	return nil
}

func notErased(list []event.Warning, code, format string, args ...any) []event.Warning {
	return append(list, event.Warning{Code: code, Message: fmt.Sprintf(format, args...)})
}

// findTargets lists the events that hold the bytes, oldest first.
func (k *Keeper) findTargets(ctx context.Context, d answer.Delivery, forget event.Forget, briefs []retainedBrief) ([]target, error) {
	subjects := map[uint64]string{}
	for _, brief := range briefs {
		subjects[brief.seq] = brief.subject
	}
	erasure := catchup.Erasure{Forget: forget, Seq: d.Seq}
	err := k.Sessions.Replay(ctx, d.Session, 0, d.Seq, func(record journal.Record) error {
		input, fault := inbound.Parse(k.Journal.Namespace, record)
		// A rejected version of the document holds its text too.
		kind, _ := k.Journal.Namespace.Split(record.Subject)
		rejected := fault != nil && fault.ID != "" && fault.ID == forget.ID && record.Seq < d.Seq && carries(kind, forget.Kind)
		if rejected || erasure.Covers(record.Seq, input) {
			subjects[record.Seq] = record.Subject
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	rejections := journal.Range{Subjects: []string{k.Journal.Namespace.Event(subject.Rejected, d.Session)}, HeadersOnly: true}
	err = k.Journal.Scan(ctx, rejections, func(record journal.Record) error {
		if input, _ := answer.InputOf(record); subjects[input] != "" || forget.All && input < d.Seq {
			subjects[record.Seq] = record.Subject
		}
		return nil
	})
	var targets []target
	for _, seq := range slices.Sorted(maps.Keys(subjects)) {
		targets = append(targets, target{seq: seq, subject: subjects[seq]})
	}
	return targets, err
}

// carries reports whether an input of one kind can hold a document of another. An empty document kind is any.
func carries(input, document string) bool {
	switch document {
	case "":
		return true
	case event.KindTask:
		return input == subject.Created
	case event.KindResult:
		return input == subject.Result
	}
	return input == subject.Knowledge
}

// noteErasure stores the plan of a first attempt, and returns it to every attempt.
func (k *Keeper) noteErasure(ctx context.Context, name string, briefed []string, events int) (eraseNote, error) {
	note := eraseNote{Events: -1}
	err := k.Journal.UpdateNote(ctx, name, &note, func() {
		if note.Events >= 0 {
			return
		}
		kept, size := 0, 0
		for ; kept < len(briefed) && size < maxNotedBriefedBytes; kept++ {
			size += len(briefed[kept]) + len(`"",`)
		}
		note = eraseNote{Briefed: briefed[:kept], Omitted: len(briefed) - kept, Events: events}
	})
	return note, err
}

// awaitConsumers waits for the stream's durable consumers to pass the targets, so that erasing loses nobody a task.
// After EraseWait it returns the targets that they all have passed, and the names of those that lag.
func (k *Keeper) awaitConsumers(ctx context.Context, d answer.Delivery, targets []target) (free []target, laggards []string, err error) {
	err = retry.For(ctx, k.EraseWait, func() error {
		if free, laggards, err = k.freeTargets(ctx, d, targets); err == nil && len(laggards) > 0 {
			return errNotYet
		}
		return err
	})
	if errors.Is(err, errNotYet) {
		err = nil
	}
	return free, laggards, err
}

func (k *Keeper) freeTargets(ctx context.Context, d answer.Delivery, targets []target) (free []target, laggards []string, err error) {
	if len(targets) == 0 {
		return nil, nil, nil
	}
	free = slices.Clone(targets)
	withhold := func(consumer string, unread func(target) bool) {
		if slices.ContainsFunc(targets, unread) {
			free, laggards = slices.DeleteFunc(free, unread), append(laggards, consumer)
		}
	}
	finished, err := answer.Tasks.Finished(ctx, k.Journal, d.Seq)
	if err == nil {
		err = answer.Tasks.NoteFinished(ctx, k.Journal, finished)
	}
	if err != nil {
		return nil, nil, err
	}
	withhold(answer.Tasks.Name, func(t target) bool {
		kind, _ := k.Journal.Namespace.Split(t.subject)
		return finished < d.Seq && t.seq > finished && (kind == subject.Created || kind == subject.Ready)
	})

	durables, err := k.Journal.Durables(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, durable := range durables {
		if answer.IsWorkers(durable.Name) {
			continue
		}
		passed, err := k.Journal.Passed(ctx, durable, targets[len(targets)-1].seq)
		if err != nil {
			return nil, nil, err
		}
		withhold(durable.Name, func(t target) bool { return t.seq > passed && journal.Reads(durable, t.subject) })
	}
	return free, laggards, nil
}
