package semantic

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
	"github.com/taskbrief/taskbrief/internal/semantic/embed/embedtest"
)

// slowModel runs in the process, and takes 50 ms a text.
type slowModel struct{ embedtest.Model }

func (*slowModel) Traits() embed.Traits {
	return embed.Traits{Name: "slow", Batch: 1, Parallel: 2, Symmetric: true, InProcess: true}
}

func (m *slowModel) Embed(ctx context.Context, purpose embed.Purpose, texts []string) ([][]float32, error) {
	time.Sleep(50 * time.Millisecond)
	return m.Model.Embed(ctx, purpose, texts)
}

// withSlowEngine runs a test on a clock of its own.
func withSlowEngine(t *testing.T, test func(*testing.T, *Engine)) {
	synctest.Test(t, func(t *testing.T) {
		e := New(Config{Model: new(slowModel), Logger: slog.New(slog.DiscardHandler)})
		defer e.Close()
		test(t, e)
	})
}

func openWithBacklog(e *Engine, name string, backlog uint32) *Session {
	s := e.Open(name, func(from uint32, limit int) (passages []Passage, next uint32, err error) {
		for next = from; next < backlog && len(passages) < limit; next++ {
			passages = append(passages, Passage{ID: next, Text: fmt.Sprintf("The note %d of the session %s", next, name)})
		}
		return passages, next, nil
	})
	s.Update(backlog, nil)
	return s
}

// serve does for a task what a worker does, and reports whether its brief is degraded.
func serve(ctx context.Context, s *Session, task int) bool {
	defer s.engine.Pace(ctx, s.name)()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_, err := s.Nearest(ctx, fmt.Sprint("The task ", task), 10, nil)
	return err != nil
}

func TestABurstWaitsForTheModel(t *testing.T) {
	for _, c := range []struct{ sessions, backlog, mostDegraded int }{{1, 10, 0}, {1, 500, 2}, {200, 1, 0}} {
		withSlowEngine(t, func(t *testing.T, e *Engine) {
			var (
				sessions []*Session
				tasks    sync.WaitGroup
				degraded atomic.Int32
			)
			for i := range c.sessions {
				sessions = append(sessions, openWithBacklog(e, fmt.Sprint(i), uint32(c.backlog)))
			}
			if c.sessions > 1 {
				time.Sleep(time.Minute)
			}
			for i := range 200 {
				tasks.Go(func() {
					if serve(t.Context(), sessions[i%len(sessions)], i) {
						degraded.Add(1)
					}
				})
			}
			tasks.Wait()
			if int(degraded.Load()) > c.mostDegraded || len(e.pace.lanes) > 0 {
				t.Errorf("%+v: %d briefs are degraded, and %d lanes are left", c, degraded.Load(), len(e.pace.lanes))
			}
		})
	}
}

func TestAnEndlessBacklogDelaysOnlyItsOwnBurst(t *testing.T) {
	withSlowEngine(t, func(t *testing.T, e *Engine) {
		loading, other := openWithBacklog(e, "loading", 1<<30), openWithBacklog(e, "other", 1)
		within := func(limit time.Duration, s *Session, task int) (degraded bool) {
			started := time.Now()
			if degraded = serve(t.Context(), s, task); time.Since(started) > limit {
				t.Errorf("task %d took %s", task, time.Since(started))
			}
			return degraded
		}
		if !within(2*time.Second, loading, -1) {
			t.Error("a lone task was not told of the backlog")
		}
		var burst sync.WaitGroup
		for i := range 50 {
			burst.Go(func() { within(maxPaceWait+2*time.Second, loading, i) })
		}
		time.Sleep(5 * time.Second)
		if within(time.Second, other, -2) {
			t.Error("another session's brief is degraded")
		}
		burst.Wait()
	})
}
