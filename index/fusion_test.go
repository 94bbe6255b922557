package index

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/semantic"
	"github.com/taskbrief/taskbrief/internal/semantic/embed"
	"github.com/taskbrief/taskbrief/internal/semantic/embed/embedtest"
	"github.com/taskbrief/taskbrief/internal/semantic/vectors"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

var (
	authNote   = note("auth", "Authentication error")
	backupNote = note("backups", "Nightly backups go to cold storage")
	loginFails = search.Query{Subject: "login fails", MinScore: 0.3, Limit: 10}
)

func hybridStore(t testing.TB, dir string, config semantic.Config) *Store {
	config.Logger = slog.New(slog.DiscardHandler)
	engine := semantic.New(config)
	t.Cleanup(engine.Close)
	return openStore(t, Config{Dir: dir, Semantic: engine})
}

func hybridSession(t testing.TB, inputs ...event.Input) (session, *embedtest.Model) {
	model := new(embedtest.Model)
	s := acquire(t, hybridStore(t, "", semantic.Config{Model: model}), "s")
	s.apply(inputs...)
	return s, model
}

// outcome lists a search's hits with their routes, and then its warnings.
func outcome(found search.Found) string {
	var words []string
	for _, match := range found.Ranked {
		words = append(words, match.ID+":"+match.Via)
	}
	for _, warning := range found.Warnings {
		words = append(words, warning.Code)
	}
	return strings.Join(words, " ")
}

// nearWithin runs only the part of a search that waits, since a busy machine may leave the rest no time.
func (s session) nearWithin(patience time.Duration, query search.Query) (neighbours int, warning string) {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	near := s.findNearby(ctx, query)
	return near.neighbours.Len(), outcome(search.Found{Warnings: near.warnings})
}

func (s session) comesTo(query search.Query, want string) {
	s.t.Helper()
	must(s.t, retry.For(s.t.Context(), time.Minute, func() error {
		if got := outcome(s.search(query)); got != want {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return nil
	}))
}

func mentions(texts []string, word string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, word) })
}

func TestMeaningFindsWhatKeywordsMiss(t *testing.T) {
	equal(t, outcome(newSession(t, authNote, backupNote).search(loginFails)), "")
	s, _ := hybridSession(t, authNote, backupNote)
	found := s.search(loginFails)
	equal(t, outcome(found), "auth:semantic")
	equal(t, s.excerpt(found.Ranked[0]).Text, authNote.Content)
	equal(t, outcome(s.search(search.Query{Subject: "snapshots in cold storage", MinScore: 0.3})), "backups:hybrid")
	equal(t, outcome(s.search(search.Query{Subject: "Translate the invoice template", MinScore: 0.3})), "")
	equal(t, outcome(s.search(search.Query{Subject: "what is it"})), "")
}

func TestMeaningKeepsToTheQuerysBounds(t *testing.T) {
	guide := event.Knowledge{Kind: event.KindContext, ID: "login.md", Source: event.SourceSync, Content: "Authentication error"}
	segment := event.Knowledge{Kind: event.KindSegment, ID: "talk", Summary: "Authentication error"}
	s, _ := hybridSession(t, authNote, backupNote, guide, segment)
	for want, bound := range map[string]func(*search.Query){
		"auth:semantic":   func(q *search.Query) { q.Kinds = []string{event.KindKnowledge} },
		"login.md:hybrid": func(q *search.Query) { q.PathPrefix = "login" },
		"":                func(q *search.Query) { q.Exclude = []event.Key{{ID: "auth"}, {ID: "login.md"}} },
	} {
		query := loginFails
		bound(&query)
		equal(t, outcome(s.search(query)), want)
	}

	other := acquire(t, s.store, "other")
	other.apply(backupNote)
	equal(t, outcome(other.search(loginFails)), "")
}

func TestMeaningFollowsReplacementsAndForgets(t *testing.T) {
	s, _ := hybridSession(t, authNote, backupNote)
	for _, step := range []struct {
		input event.Input
		want  string
	}{
		{note("auth", "Printer toner"), ""}, {authNote, "auth:semantic"}, {event.Forget{ID: "auth"}, ""},
		{authNote, "auth:semantic"}, {event.Forget{All: true}, ""}, {backupNote, ""}, {authNote, "auth:semantic"},
	} {
		s.apply(step.input)
		equal(t, outcome(s.search(loginFails)), step.want)
	}
}

func TestHybridScoresSurviveReopeningAndRebuilding(t *testing.T) {
	random, words := rand.New(rand.NewPCG(7, 7)), strings.Fields("login fails error slow latency queue cache backups snapshots disk lease token")
	phrase := func() (text string) {
		for range 2 + random.IntN(5) {
			text += words[random.IntN(len(words))] + " "
		}
		return text
	}
	var log []event.Input
	for range 400 {
		id := fmt.Sprint(random.IntN(120))
		log = append(log, []event.Input{
			note(id, phrase()), event.Knowledge{Kind: event.KindMessage, ID: id, Content: phrase()}, event.Task{ID: id, Subject: phrase()},
			event.Result{TaskID: id, Output: phrase()}, event.Result{TaskID: id, Error: phrase()}, event.Forget{Kind: event.KindKnowledge, ID: id},
		}[random.IntN(6)])
	}
	scores := func(s session) (lines string) {
		for _, subject := range []string{"login fails", "slow queue", "lease token disk"} {
			for _, match := range s.search(search.Query{Subject: subject, Limit: 30}).Ranked {
				lines += fmt.Sprintln(match.Key, match.Score, match.Via)
			}
		}
		return lines
	}

	dir := t.TempDir()
	live := acquire(t, hybridStore(t, dir, semantic.Config{Model: new(embedtest.Model)}), "s")
	for some := range slices.Chunk(log, 25) {
		live.apply(some...)
		live.search(loginFails)
	}
	want := scores(live)
	equal(t, strings.Contains(want, "hybrid"), true)
	must(t, live.store.Close())
	equal(t, scores(acquire(t, hybridStore(t, dir, semantic.Config{Model: new(embedtest.Model)}), "s")), want)
	rebuilt, _ := hybridSession(t, log...)
	equal(t, scores(rebuilt), want)
}

func TestAnEnglishModelLeavesOtherLanguagesToKeywords(t *testing.T) {
	notes := []event.Input{authNote, note("de", "Die Sicherung wird jede Nacht in das Archiv kopiert"), note("ko", "백업은 매일 밤 S3 저장소로 복사됩니다")}
	s, model := hybridSession(t, notes...)
	for _, subject := range []string{"Wann wird die Sicherung kopiert?", "백업 저장소", "Archiv"} {
		got, want := s.search(search.Query{Subject: subject}).Ranked[0], newSession(t, notes...).search(search.Query{Subject: subject}).Ranked[0]
		equal(t, fmt.Sprint(got.ID, got.Score, got.Via), fmt.Sprint(want.ID, want.Score, want.Via))
	}
	equal(t, model.Embedded("Sicherung")+model.Embedded("백업"), 0)
}

func TestTheModelSeesNoSecretAndNoTextTwice(t *testing.T) {
	secret := "ghp_" + strings.Repeat("k3Jd9Xq2LmP7", 3)
	s, model := hybridSession(t, note("n", "Deploy with "+secret), event.Knowledge{Kind: event.KindLearning, ID: secret, Content: "Rotate keys"},
		event.Task{ID: "t", Subject: "Tune the queue", Description: "It is slow"})
	s.search(search.Query{Subject: "Why is " + secret + " refused?"})
	for range 2 {
		s.search(search.Query{Subject: "Tune the queue", Body: "It is slow"})
	}
	equal(t, [...]int{model.Embedded(secret), model.Embedded("Deploy"), model.Embedded("Rotate"), model.Embedded("Tune")}, [...]int{0, 1, 1, 1})
}

func TestPendingVectorsCostAWarning(t *testing.T) {
	s, model := hybridSession(t, authNote)
	equal(t, outcome(s.search(loginFails)), "auth:semantic")
	release := make(chan struct{})
	model.Before(func(context.Context, []string) error { <-release; return nil })
	s.apply(note("late", "The login fails on Mondays"))

	neighbours, warning := s.nearWithin(20*time.Millisecond, loginFails)
	close(release)
	equal(t, warning, "semantic_pending")
	equal(t, neighbours, 1)
	equal(t, strings.Contains(outcome(s.search(loginFails)), "late:hybrid"), true)
}

func TestADeadModelCostsNoWaiting(t *testing.T) {
	for name, fault := range map[string]func(context.Context, <-chan struct{}) error{
		"failing": func(context.Context, <-chan struct{}) error { return errors.New("could not read: private words") },
		"silent": func(ctx context.Context, mended <-chan struct{}) error {
			select {
			case <-ctx.Done():
			case <-mended:
			}
			return ctx.Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, model := hybridSession(t, backupNote)
			s.search(search.Query{Subject: "warm up"})
			mended := make(chan struct{})
			model.Before(func(ctx context.Context, _ []string) error { return fault(ctx, mended) })
			s.apply(authNote)
			_, warning := s.nearWithin(time.Second, loginFails)
			equal(t, warning, "semantic_failed")

			// This search has no deadline, so it ends only if it does not wait.
			found := s.search(search.Query{Subject: "cold storage"})
			equal(t, outcome(found), "backups:keyword semantic_failed")
			equal(t, strings.Contains(found.Warnings[0].Message, "private"), false)

			model.Before(nil)
			close(mended)
			s.comesTo(loginFails, "auth:semantic")
		})
	}
}

func TestARefusedTextHoldsUpNoOther(t *testing.T) {
	s, model := hybridSession(t)
	model.Before(func(_ context.Context, texts []string) error {
		if mentions(texts, "poison") {
			return embed.ErrRefused
		}
		return nil
	})
	s.apply(backupNote, note("bad", "poison pill"), authNote)
	equal(t, outcome(s.search(loginFails)), "auth:semantic")
	equal(t, outcome(s.search(search.Query{Subject: "poison"})), "bad:keyword")

	model.Before(func(context.Context, []string) error { return embed.ErrRefused })
	equal(t, outcome(s.search(search.Query{Subject: "cold storage"})), "backups:keyword semantic_failed")
}

func TestATextThatBreaksTheModelHoldsUpNoOther(t *testing.T) {
	for name, breakDown := range map[string]func() error{
		"an error": func() error { return embed.Throttled{Cause: errors.New("500")} },
		"a panic":  func() error { panic("out of range") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, model := hybridSession(t)
			model.Before(func(_ context.Context, texts []string) error {
				if mentions(texts, "poison") {
					return breakDown()
				}
				return nil
			})
			s.apply(backupNote, note("bad", "poison pill"), authNote)
			s.comesTo(loginFails, "auth:semantic")
		})
	}
}

func TestAnotherModelEmbedsEverythingAgain(t *testing.T) {
	s, model := hybridSession(t, authNote, backupNote)
	s.search(search.Query{Subject: "warm up"})
	model.SetDimensions(200)
	equal(t, outcome(s.search(loginFails)), "semantic_failed")
	s.comesTo(loginFails, "auth:semantic")
	equal(t, model.Embedded("Nightly"), 2)
}

// lossyStore's sets fail for good once it has lost them.
type lossyStore struct {
	vectors.Memory
	losses *atomic.Int32
}

type lossySet struct {
	vectors.Set
	lost func() bool
}

func (s lossyStore) NewSet(ctx context.Context, session string, dimensions int) (vectors.Set, error) {
	set, err := s.Memory.NewSet(ctx, session, dimensions)
	before := s.losses.Load()
	return lossySet{set, func() bool { return s.losses.Load() > before }}, err
}

func (s lossySet) Nearest(ctx context.Context, query vectors.Vector, limit int, among []uint32) ([]vectors.Neighbour, error) {
	if s.lost() {
		return nil, errors.New("no such collection")
	}
	return s.Set.Nearest(ctx, query, limit, among)
}

func TestAStoreThatLostItsVectorsIsFilledAgain(t *testing.T) {
	store := lossyStore{losses: new(atomic.Int32)}
	s := acquire(t, hybridStore(t, "", semantic.Config{Model: new(embedtest.Model), Store: store}), "s")
	s.apply(authNote, backupNote)
	equal(t, outcome(s.search(loginFails)), "auth:semantic")
	store.losses.Add(1)
	equal(t, outcome(s.search(search.Query{Subject: "cold storage"})), "backups:keyword semantic_failed")
	s.comesTo(loginFails, "auth:semantic")
}
