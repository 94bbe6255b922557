package replay

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// past is what a first reading of the session shows.
type past struct {
	through uint64
	// sessions starts with the session itself, and goes on with the scopes that its tasks name.
	sessions []string
	tasks    int
	// briefs holds the ready events that the stream still has, by the sequence of their tasks.
	briefs map[uint64]*storedBrief
	// erasures counts the session's erasures, and erasedTasks the tasks whose ready event has outlived them.
	erasures, erasedTasks int
}

type storedBrief struct {
	at       uint64
	found    []Found
	degraded bool
}

// maxScopes bounds the indexes that a replay holds open.
const maxScopes = 256

func readPast(ctx context.Context, stream *journal.Journal, session string) (*past, error) {
	tail, err := stream.Tail(ctx)
	if err != nil {
		return nil, err
	}
	p := &past{through: tail.Seq, sessions: []string{session}, briefs: map[uint64]*storedBrief{}}
	ns, tasks := stream.Namespace, map[uint64]bool{}
	subjects := []string{ns.Event(subject.Ready, session)}
	for _, kind := range []string{subject.Created, subject.Forget} {
		subjects = append(subjects, ns.Event(kind, session), ns.Event(kind, ""))
	}
	err = stream.Scan(ctx, journal.Range{Subjects: subjects, Through: p.through}, func(record journal.Record) error {
		if record.Subject == subjects[0] {
			p.noteReady(record, tasks)
		} else if e := inbound.Read(ns, record); e.Session == session {
			switch input, _ := e.Input(); input := input.(type) {
			case event.Task:
				tasks[record.Seq] = true
				return p.noteScopes(input.Scopes)
			case event.Forget:
				if input.Erase {
					p.erasures++
				}
			}
		}
		return nil
	})
	p.tasks = len(tasks)
	return p, err
}

func (p *past) noteReady(record journal.Record, tasks map[uint64]bool) {
	var ready event.Ready
	switch {
	case json.Unmarshal(record.Data, &ready) != nil:
	case !tasks[ready.Brief.Seq]:
		p.erasedTasks++
	case p.briefs[ready.Brief.Seq] == nil:
		p.briefs[ready.Brief.Seq] = &storedBrief{at: record.Seq, found: foundIn(ready.Brief), degraded: ready.Brief.Degraded}
	}
}

func (p *past) noteScopes(scopes []string) error {
	for _, scope := range scopes {
		if subject.CheckSession(scope) == nil && !slices.Contains(p.sessions, scope) {
			p.sessions = append(p.sessions, scope)
		}
	}
	if len(p.sessions) > 1+maxScopes {
		return fmt.Errorf("the session's tasks name more than %d scopes, which is more than a replay opens", maxScopes)
	}
	return nil
}
