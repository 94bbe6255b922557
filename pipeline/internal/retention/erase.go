package retention

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

const (
	// erasePrefix and the request's sequence name an erasure, and its note.
	erasePrefix = "erase."
	// maxNotedBriefedBytes keeps an erasure's note well within a small payload limit, and a small bucket.
	maxNotedBriefedBytes = 32 << 10
	// maxWorking bounds the erasures that make requests at once. Those that wait do not count.
	maxWorking = 16
)

// erasure is one request being carried out. It stays unacknowledged until its report is stored, so any worker resumes it
// after a crash, by finding what is left.
type erasure struct {
	*Manager
	request answer.Delivery
	report  event.Forgotten
	// noted says that the erasure has a note.
	noted bool
}

// eraseNote is what a resumed erasure could not work out again, once its events are going.
type eraseNote struct {
	Briefed []string `json:"briefed"`
	Omitted int      `json:"omitted"`
	Events  int      `json:"events"`
}

func (e *erasure) name() string { return erasePrefix + strconv.FormatUint(e.request.Seq, 10) }

func (e *erasure) notErased(code, format string, args ...any) {
	e.report.NotErased = append(e.report.NotErased, event.Warning{Code: code, Message: fmt.Sprintf(format, args...)})
}

// run removes the bytes of what a forget names.
func (e *erasure) run(ctx context.Context) error {
	d := e.request
	if !d.StepAside() {
		return answer.ErrBusy
	}
	inputs, err := e.inputsNamed(ctx, d.Session, e.report.Forget, d.Position)
	if err != nil {
		return err
	}
	answers, briefed, err := e.holders(ctx, d, e.report.Forget, inputs)
	e.report.Briefed = briefed
	var unkept error
	if err == nil {
		unkept = e.keepRuns(ctx)
		err = unlessOutOfRoom(unkept)
	}
	switch {
	case err != nil:
	case e.Journal.Adopted:
		e.notErased("adopted_stream", "the worker did not make the stream %s, so its events were left as they are; only the indexes were erased", e.Journal.Name)
	default:
		err = e.eraseEvents(ctx, append(inputs, answers...))
	}
	if err == nil && unkept != nil { // there may be room now
		err = unlessOutOfRoom(e.keepRuns(ctx))
	}
	if err != nil {
		return err
	}
	// The other workers do the same as they pass the request.
	if err := e.Sessions.AwaitErased(ctx, d.Session, d.Seq); err != nil {
		e.notErased("index", "worker %s could not remove its index (%v): mend its disk, and restart it", e.WorkerID, err)
	}
	// The vectors come last, when other workers have stopped adding to them.
	if err := e.work(ctx, func() error { return e.eraseVectors(ctx, d, e.report.Forget) }); err != nil {
		return err
	}
	if err := e.publishForgotten(ctx, d, e.report); err != nil || !e.noted {
		return err
	}
	_ = e.Journal.DeleteNote(ctx, e.name()) // the sweep removes it otherwise
	return nil
}

func (m *Manager) work(ctx context.Context, step func() error) error {
	if err := m.working.Acquire(ctx, 1); err != nil {
		return err
	}
	defer m.working.Release(1)
	return step()
}

func (e *erasure) eraseEvents(ctx context.Context, seqs []uint64) error {
	targets, err := e.targetsAmong(ctx, e.request.Session, seqs)
	if err == nil {
		err = e.work(ctx, func() error { return e.plan(ctx, len(targets)) })
	}
	if err != nil {
		return err
	}
	left, laggards, err := e.eraseAsRead(ctx, targets)
	if err != nil {
		return err
	}
	e.report.Erased -= len(left)
	if len(left) > 0 {
		e.notErased("unread", "%d events have not been read yet by %s: erase again when they have, or delete those consumers", len(left), strings.Join(laggards, ", "))
	}
	return e.work(ctx, func() error { return e.listRemains(ctx, targets) })
}

// plan stores what a first attempt has found, and gives it to every later one.
func (e *erasure) plan(ctx context.Context, events int) (err error) {
	var note eraseNote
	if events == 0 {
		err = e.Journal.Note(ctx, e.name(), &note)
	} else {
		err = e.Journal.UpdateNote(ctx, e.name(), &note, func() {
			if briefed := e.report.Briefed; note.Events == 0 {
				kept := 0
				for size := 0; kept < len(briefed) && size < maxNotedBriefedBytes; kept++ {
					size += len(briefed[kept]) + len(`"",`)
				}
				note = eraseNote{Briefed: briefed[:kept], Omitted: len(briefed) - kept, Events: events}
			}
		})
	}
	if note.Events > events {
		e.report.Briefed, e.report.BriefedOmitted = note.Briefed, note.Omitted
	}
	e.report.Erased = max(note.Events, events)
	e.noted = err == nil && note.Events > 0
	return unlessOutOfRoom(err)
}

// eraseAsRead erases each target once the stream's durable consumers have passed it, so that nobody loses a task. After
// EraseWait it returns those that are left, and the names of the consumers that lag.
func (e *erasure) eraseAsRead(ctx context.Context, targets []target) (left []target, laggards []string, err error) {
	const longestPause = 500 * time.Millisecond
	giveUp := time.Now().Add(e.EraseWait)
	for pause := progressLifetime; len(targets) > 0; pause = min(2*pause, longestPause) {
		p, err := e.consumers.progress(ctx, e.request.Seq)
		if err != nil {
			return nil, nil, err
		}
		var free []target
		free, targets, laggards = p.sort(e.Journal.Namespace, e.request.Seq, targets)
		if err := e.overwrite(ctx, e.request.Session, e.name(), p, free); err != nil || len(targets) == 0 || p.at.After(giveUp) {
			return targets, laggards, err
		}
		select {
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		case <-time.After(pause):
		}
	}
	return nil, nil, nil
}

func (m *Manager) overwrite(ctx context.Context, session, job string, p progress, targets []target) error {
	seqs := make([]uint64, len(targets))
	for i, t := range targets {
		seqs[i] = t.seq
	}
	erase := func() error { return m.Journal.Erase(ctx, session, job, seqs...) }
	if !slices.ContainsFunc(targets, m.isAnswer) {
		return erase()
	}
	return m.remove(ctx, marks{answer.Tasks.Name: p.briefed}, erase)
}

func (m *Manager) isAnswer(t target) bool {
	kind, _ := m.Journal.Namespace.Split(t.subject)
	return slices.Contains(subject.Outputs, kind)
}

// listRemains adds to the report what the server may still hold, out of every request's reach.
func (e *erasure) listRemains(ctx context.Context, targets []target) error {
	if e.report.Erased > 0 && e.Journal.Stream.CachedInfo().Config.Replicas > 1 {
		e.notErased("replication_log", "the servers' replication logs may hold copies until they next compact them")
	}
	if e.NotErased != nil {
		e.report.NotErased = append(e.report.NotErased, e.NotErased()...)
	}
	var expired, purged uint64
	reset, err := e.Journal.Interrupted(ctx, e.request.Session, e.name())
	if err = errors.Join(err, e.Journal.Note(ctx, expiredNote, &expired), e.Journal.Note(ctx, purgedNote, &purged)); err != nil {
		return err
	}
	if reset != "" {
		e.notErased("interrupted", "the server may have stopped while it overwrote an event of this session, whose text then stays in its files: back the stream up and restore it, and then run: %s", reset)
	}
	if len(targets) > 0 && targets[0].seq < expired {
		e.notErased("expired_outputs", "briefs that have expired may have quoted it, and the server keeps their bytes until it compacts their block")
	}
	if purged > 0 {
		e.notErased("purged", "if --purge-after has removed earlier events of this session, the server keeps their bytes until it compacts their block")
	}
	return nil
}
