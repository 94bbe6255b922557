package index

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// model is the plain meaning of a log: each document's parts, and each task's attempts.
type model struct {
	parts                      map[event.Key]map[int]string
	taskAttempt, resultAttempt map[string]int
}

func newModel() *model {
	return &model{map[event.Key]map[int]string{}, map[string]int{}, map[string]int{}}
}

func (m *model) apply(input event.Input) {
	switch e := input.(type) {
	case event.Task:
		m.parts[event.Key{Kind: event.KindTask, ID: e.ID}] = map[int]string{1: e.Description}
		m.taskAttempt[e.ID] = max(m.taskAttempt[e.ID], e.Attempt, 1)
	case event.Result:
		if e.Attempt == 0 {
			e.Attempt = max(m.taskAttempt[e.TaskID], m.resultAttempt[e.TaskID], 1)
		}
		if e.Attempt >= m.resultAttempt[e.TaskID] {
			m.parts[event.Key{Kind: event.KindResult, ID: e.TaskID}] = map[int]string{1: e.Output}
			m.resultAttempt[e.TaskID] = e.Attempt
		}
	case event.Knowledge:
		key := event.Key{Kind: e.Kind, ID: e.ID}
		if e.Part == 0 || m.parts[key] == nil {
			m.parts[key] = map[int]string{}
		}
		m.parts[key][e.Part] = e.Content
	case event.Forget:
		matches := func(kind, id string) bool { return e.All || id == e.ID && (e.Kind == "" || e.Kind == kind) }
		maps.DeleteFunc(m.parts, func(key event.Key, _ map[int]string) bool { return matches(key.Kind, key.ID) })
		maps.DeleteFunc(m.taskAttempt, func(id string, _ int) bool { return matches(event.KindTask, id) })
		maps.DeleteFunc(m.resultAttempt, func(id string, _ int) bool { return matches(event.KindResult, id) })
	}
}

func (m *model) content(key event.Key) (content string) {
	for _, part := range slices.Sorted(maps.Keys(m.parts[key])) {
		content += m.parts[key][part]
	}
	return content
}

var (
	modelKinds = []string{event.KindKnowledge, event.KindMessage, event.KindTask, event.KindResult}
	modelIDs   = strings.Fields("a b c d e f")
)

func randomInput(chance *rand.Rand, prose prose) event.Input {
	id, text := modelIDs[chance.IntN(len(modelIDs))], prose.words([]int{0, 5, 5, 30, 30, 700}[chance.IntN(6)])
	supersedes := []event.Key{{ID: modelIDs[chance.IntN(len(modelIDs))]}}[:chance.IntN(9)/8]
	switch roll := chance.IntN(200); {
	case roll < 30:
		return event.Task{ID: id, Subject: prose.words(2), Description: text, Attempt: chance.IntN(3)}
	case roll < 70:
		return event.Result{TaskID: id, Description: prose.words(chance.IntN(2) * 8), Files: []string{id + "/x.go"}, Output: text, Attempt: chance.IntN(4), Status: []string{"ok", "failed"}[chance.IntN(2)], Supersedes: supersedes}
	case roll < 175:
		return event.Knowledge{Kind: modelKinds[chance.IntN(2)], ID: id, Content: text, Part: chance.IntN(5), Thread: []string{"", "x"}[chance.IntN(2)],
			Supersedes: supersedes, Pinned: chance.IntN(6) == 0, Tags: []string{"x", "Y"}[chance.IntN(3):]}
	case roll < 195:
		return event.Forget{ID: id, Kind: append([]string{""}, modelKinds...)[chance.IntN(5)]}
	case roll < 196:
		return event.Forget{All: true}
	default:
		return nil
	}
}

// TestRandomLogs feeds one log to a model, to an index that stays in memory, and to one that is flushed, closed,
// dropped and given several events at once, at random. All must hold the same documents, and the indexes give the same scores to the bit.
func TestRandomLogs(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			chance, prose := rand.New(rand.NewPCG(seed, 1)), newProse(seed)
			store := openStore(t, Config{})
			m, steady, troubled := newModel(), acquire(t, store, "steady"), acquire(t, store, "troubled")
			var log []event.Input
			for range 250 {
				input := randomInput(chance, prose)
				log = append(log, input)
				m.apply(input)
				steady.apply(input)

				switch roll := chance.IntN(100); {
				case roll < 4:
					troubled.flush()
				case roll < 10:
					troubled.mu.Lock()
					troubled.state.StartFlush()
					troubled.mu.Unlock()
				case roll < 16:
					troubled.Release()
					store.evict(t.Context(), troubled.slot, []flushPolicy{flushAll, flushNothing}[roll%2])
					troubled = acquire(t, store, "troubled")
				case roll < 17:
					must(t, store.Drop("troubled"))
					troubled.Release()
					troubled = acquire(t, store, "troubled")
				}
				if chance.IntN(4) > 0 {
					continue
				}
				var backlog []Event
				for seq := max(troubled.Position().Seq, 1); seq <= uint64(len(log)); seq++ { // the state is ahead, as in a worker
					backlog = append(backlog, Event{positionOf(seq), steady.log.Resolve(seq, log[seq-1])})
				}
				var progress atomic.Int64
				applied, err := troubled.ApplyAll(backlog, func() { progress.Add(1) })
				must(t, err)
				equal(t, applied, len(backlog))
				equal(t, int(progress.Load()), 2*len(backlog))

				query := search.Query{Subject: prose.words(3), Body: prose.words(8), ExcludeTags: []string{"X"}[:chance.IntN(2)]}
				equal(t, troubled.report(query), steady.report(query))
				troubled.matchesModel(m)
				if t.Failed() {
					t.Fatalf("after event %d: %+v", len(log), input)
				}
			}
		})
	}
}

// report is all that can be seen of a search, and of the results' failures.
func (s session) report(query search.Query) string {
	matches := s.search(query).Ranked
	pinned, err := s.Pinned(s.t.Context(), search.Query{Limit: 100})
	must(s.t, err)
	var pinnedIDs []string
	for _, p := range pinned {
		pinnedIDs = append(pinnedIDs, p.ID)
	}
	text := describe(matches) + fmt.Sprint(pinnedIDs)
	for _, match := range matches {
		failures, err := s.Failures(s.t.Context(), match.ID)
		must(s.t, err)
		text += fmt.Sprintln(match.Supersedes, s.excerpt(match), s.get(match.Kind, match.ID), failures)
	}
	return text
}

func (s session) matchesModel(m *model) {
	for _, kind := range modelKinds {
		var want []string
		for _, id := range modelIDs {
			key := event.Key{Kind: kind, ID: id}
			if m.parts[key] != nil {
				got := s.get(kind, id)
				equal(s.t, got.Content, m.content(key))
				if len(got.SupersededBy) == 0 {
					want = append(want, id)
				}
			} else if _, err := s.Get(s.t.Context(), key); !errors.Is(err, search.ErrNotFound) {
				s.t.Errorf("Get(%v) gives %v", key, err)
			}
		}
		ids, err := s.List(s.t.Context(), kind, time.Time{})
		must(s.t, err)
		equal(s.t, fmt.Sprint(ids), fmt.Sprint(want))
	}
}

func TestHistoryLeavesNoTraceInScores(t *testing.T) {
	prose := newProse(3)
	plain, worn := newSession(t), newSession(t)
	for i := range 30 {
		worn.apply(note(fmt.Sprint(i), prose.words(40)), note(fmt.Sprint("gone", i), prose.words(40)))
	}
	worn.flush()
	query := search.Query{Subject: prose.words(10)}
	worn.search(query)
	for i := range 30 {
		final := note(fmt.Sprint(i), prose.words(40))
		plain.apply(final)
		worn.apply(final, event.Forget{ID: fmt.Sprint("gone", i)})
	}
	equal(t, describe(worn.search(query).Ranked), describe(plain.search(query).Ranked))
}
