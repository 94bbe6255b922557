// Package replay briefs a session's past tasks again under other settings. It reads the stream and stores nothing there.
package replay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Config says what to replay, and how.
type Config struct {
	Journal *journal.Journal
	Session string
	Brief   enrich.Config
	// Index.Dir must be an empty folder.
	Index index.Config
	// Progress, if set, is told how many tasks have been briefed, of how many.
	Progress func(done, total int)
}

// patience replaces the deadline: nobody waits for these briefs, and a degraded one would mislead.
const patience = 10 * time.Minute

// player plays the log into indexes of its own, and briefs each task when its turn comes.
type player struct {
	Config
	*past
	enricher *enrich.Enricher
	indexes  map[string]*index.Index
	// deferred holds the tasks that waited, by the sequence of their ready events.
	deferred map[uint64]pastTask
	report   Report
}

type pastTask struct {
	event.Task
	seq uint64
}

// Run briefs each task from what the stream held before it. A task that waited is briefed as of its release.
func Run(ctx context.Context, config Config) (Report, error) {
	config.Brief.Deadline = patience
	enricher, err := enrich.New(config.Brief)
	if err != nil {
		return Report{}, err
	}
	known, err := readPast(ctx, config.Journal, config.Session)
	if err != nil {
		return Report{}, err
	}
	store, err := index.Open(config.Index)
	if err != nil {
		return Report{}, err
	}
	defer store.Close()
	p := &player{
		Config: config, past: known, enricher: enricher, indexes: map[string]*index.Index{}, deferred: map[uint64]pastTask{},
		report: newReport(config.Session, known),
	}
	for _, session := range known.sessions {
		if p.indexes[session], err = store.Acquire(session); err != nil {
			return Report{}, err
		}
	}
	span := journal.Range{Subjects: subjectsOf(config.Journal.Namespace, known.sessions), Through: known.through}
	err = config.Journal.Scan(ctx, span, func(record journal.Record) error { return p.play(ctx, record) })
	return p.report.finish(), err
}

func (p *player) play(ctx context.Context, record journal.Record) error {
	if task, isRelease := p.deferred[record.Seq]; isRelease {
		delete(p.deferred, record.Seq)
		task.AsOf = record.Time
		return p.brief(ctx, task)
	}
	session := inbound.Session(p.Journal.Namespace, record)
	if kind, _ := p.Journal.Namespace.Split(record.Subject); kind == subject.Ready || p.indexes[session] == nil {
		return nil
	}
	input, _ := inbound.Parse(p.Journal.Namespace, record) // an invalid one only moves the position
	if err := p.indexes[session].Apply(index.Position(record.Position), input); err != nil {
		return fmt.Errorf("index event %d: %w", record.Seq, err)
	}
	task, isTask := input.(event.Task)
	if !isTask || session != p.Session {
		return nil
	}
	if stored, answered := p.briefs[record.Seq]; answered && task.Waits() {
		p.deferred[stored.at] = pastTask{task, record.Seq}
		return nil
	}
	return p.brief(ctx, pastTask{task, record.Seq})
}

// brief makes a task's brief under the given settings, and at each threshold of the table.
func (p *player) brief(ctx context.Context, task pastTask) error {
	briefOf := func(task event.Task) event.Brief {
		task.AutoSearch.Explain = new(false)
		return p.enricher.Brief(ctx, p.open, task)
	}
	now := briefOf(task.Task)
	p.report.addTask(task, now, p.briefs[task.seq], func(hit Found) bool { return p.holds(ctx, hit) })

	finished := slices.DeleteFunc(slices.Clone(task.DependsOn), func(id string) bool { return slices.Contains(now.Missing, id) })
	for i := range p.report.Thresholds {
		row, tried := &p.report.Thresholds[i], task.Task
		tried.AutoSearch.MinScore = &row.MinScore
		row.add(briefOf(tried))
		if tried.DependsOn = nil; len(finished) > 0 {
			row.addDependencies(finished, briefOf(tried))
		}
	}
	if p.Progress != nil {
		p.Progress(len(p.report.Tasks), p.tasks)
	}
	return ctx.Err()
}

func (p *player) open(_ context.Context, session string) (search.Searcher, error) {
	if p.indexes[session] == nil {
		return nil, fmt.Errorf("the session %q was not read", session)
	}
	return p.indexes[session], nil
}

// holds reports whether the log, as far as it has been played, has a document.
func (p *player) holds(ctx context.Context, hit Found) bool {
	ix := p.indexes[cmp.Or(hit.Scope, p.Session)]
	if ix == nil {
		return false
	}
	_, err := ix.Get(ctx, hit.Key)
	return err == nil
}
