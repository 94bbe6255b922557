package sessions_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/briefing"
	"github.com/taskbrief/taskbrief/pipeline/internal/sessions"
)

// followUntilLost returns a follower that has indexed a session's one note. After lose, that index is stuck in its rebuilding.
func (b *bed) followUntilLost(session string, config sessions.Config) (f *follower, lose func()) {
	at := b.note(session, "only")
	stall := b.gateAt(at.Seq)
	var isLost atomic.Bool
	config.BeforeApply = func(record journal.Record) {
		if isLost.Load() {
			stall.beforeApply(record)
		}
	}
	f = b.follow(config)
	f.awaitIndex(session, at)
	return f, func() {
		isLost.Store(true)
		must(0, f.store.Drop(session))
	}
}

// watched is a context that tells when somebody waits on it.
type watched struct {
	context.Context
	waitedOn func()
}

func (w watched) Done() <-chan struct{} {
	w.waitedOn()
	return w.Context.Done()
}

// A brief returns at its deadline, without waiting for its search to give up.
func TestAReadingThatIsReleasedWhileItsIndexIsRebuiltSaysThatItFellBehind(t *testing.T) {
	f, lose := newBed(t).followUntilLost("s", sessions.Config{})
	whole := f.Await(t.Context(), journal.Position{}, "s", nil)
	must(whole.Open(t.Context(), "s"))
	if whole.Release() {
		t.Error("a reading of a whole index fell behind")
	}

	reading := f.Await(t.Context(), journal.Position{}, "s", nil)
	lose()
	searching, giveUp := context.WithCancel(t.Context())
	waiting, isWaiting := context.WithCancel(t.Context())
	var opening sync.WaitGroup
	opening.Go(func() {
		defer isWaiting()
		_, _ = reading.Open(watched{searching, isWaiting}, "s")
	})
	<-waiting.Done()
	if !reading.Release() {
		t.Error("the reading does not say that awaiting the index again may help")
	}
	giveUp()
	opening.Wait()
}

func TestABriefWhoseSecondWaitRunsOutKeepsWhatItHadOrIsPutOff(t *testing.T) {
	for name, onlyWhole := range map[string]bool{"kept": false, "put off": true} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			f, lose := b.followUntilLost("shared-team", sessions.Config{StallAfter: 50 * time.Millisecond})
			f.awaitIndex("own", b.publish("task.knowledge.own", `{"id":"rule","content":"Never deploy on Fridays","pinned":true}`))
			expired, cancel := context.WithTimeout(t.Context(), 0)
			defer cancel()
			waits := 0
			wait := func(ctx context.Context, await func(context.Context)) error {
				if waits++; waits > 1 {
					await(expired)
					return nil
				}
				await(ctx)
				lose()
				return nil
			}
			briefer := briefing.Briefer{Sessions: f.Sessions, Enricher: must(enrich.New(enrich.Config{Deadline: time.Minute}))}
			task := event.Task{ID: "t", SessionID: "own", Subject: "Deploy", Scopes: []string{"shared-team"}}
			brief, _, err := briefer.Brief(t.Context(), briefing.Request{Task: task, OnlyWhole: onlyWhole, Wait: wait})
			if errors.Is(err, sessions.ErrBuilding) != onlyWhole || waits != 2 {
				t.Errorf("got %v after %d waits", err, waits)
			}
			if !onlyWhole && (!brief.Degraded || len(brief.Pinned) != 1) {
				t.Errorf("got %+v, want a degraded brief with the session's own note", brief)
			}
		})
	}
}
