package store

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/taskbrief/taskbrief/index/internal/disk"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// bed is a state under test.
type bed struct {
	*State
	t      *testing.T
	dir    string
	shared *disk.Shared
}

func newBed(t *testing.T, inputs ...event.Input) *bed {
	b := &bed{t: t, dir: filepath.Join(t.TempDir(), "index"), shared: disk.NewShared(slog.New(slog.DiscardHandler))}
	b.State = New(b.dir, b.shared)
	t.Cleanup(func() {
		must(t, b.Close())
		b.shared.Close()
	})
	b.apply(inputs...)
	return b
}

func (b *bed) apply(inputs ...event.Input) {
	b.t.Helper()
	for _, input := range inputs {
		at := event.Position{Seq: b.Position().Seq + 1, Time: time.Unix(1.7e9, 0).UTC()}
		change, err := b.Plan(at, input)
		must(b.t, err)
		b.Commit(at, change)
	}
}

func (b *bed) flushAll() { must(b.t, b.Flush(b.t.Context())) }

func (b *bed) reopen() error {
	must(b.t, b.Close())
	b.State = New(b.dir, b.shared)
	return b.Load()
}

// holders lists the documents whose postings have a word.
func (b *bed) holders(word string) (ids []string) {
	list, err := b.View().Postings(Prose, analysis.TermsOf(word)[0])
	must(b.t, err)
	for p := range list.All() {
		ids = append(ids, b.View().Record(p.Ordinal()).Document().ID)
	}
	return ids
}

func (b *bed) get(id string) event.Document {
	b.t.Helper()
	whole, err := b.View().Get(b.t.Context(), event.Key{Kind: event.KindKnowledge, ID: id})
	must(b.t, err)
	return whole
}

func note(id, content string) event.Knowledge { return event.Knowledge{ID: id, Content: content} }

func TestPostingsAreTheSameWhereverTheyLie(t *testing.T) {
	b := newBed(t, note("stored", "walrus"), note("gone", "walrus"), note("changed", "walrus"))
	b.flushAll()
	equal(t, b.holders("walrus"), "[stored gone changed]") // which caches them
	b.apply(note("flushing", "walrus"), event.Forget{ID: "gone"})
	b.StartFlush()
	b.apply(note("fresh", "walrus"), note("changed", "otter"))
	check := func() {
		equal(t, b.holders("walrus"), "[stored flushing fresh]")
		equal(t, b.holders("otter"), "[changed]")
		equal(t, b.View().Population(Prose), Population{Records: 4, Passages: 4, Words: 4})
	}
	check()
	b.flushAll()
	check()
	must(t, b.reopen())
	check()
}

func TestWhatWasNotFlushedIsLostWithItsPosition(t *testing.T) {
	b := newBed(t, note("a", "walrus"))
	b.flushAll()
	b.apply(note("b", "walrus"), event.Forget{ID: "a"})
	must(t, b.reopen())
	equal(t, b.Position().Seq, 1)
	equal(t, b.holders("walrus"), "[a]")
}

func TestAStateWithoutDocumentsMakesNoFolder(t *testing.T) {
	b := newBed(t, nil, note("a", "walrus"), event.Forget{ID: "a"})
	equal(t, b.FlushRemovals(3) == nil, true)
	b.flushAll()
	_, err := os.Stat(b.dir)
	equal(t, errors.Is(err, os.ErrNotExist), true)
}

func TestRemovalsAreFlushedBeforeACompaction(t *testing.T) {
	b := newBed(t, note("a", "walrus"))
	b.StartFlush()
	b.apply(event.Forget{ID: "a"})
	for wait := b.FlushRemovals(2); wait != nil; wait = b.FlushRemovals(2) {
		must(t, wait(t.Context()))
	}
	must(t, b.reopen())
	equal(t, b.Position().Seq, 2)
	equal(t, b.holders("walrus"), "[]")
}

func TestADocumentIsReadBackWhole(t *testing.T) {
	at := time.Date(2026, 3, 1, 9, 0, 0, 123456789, time.UTC)
	k := event.Knowledge{
		Kind: event.KindKnowledge, ID: "a", Title: "제목", Summary: "In short", Content: strings.Repeat("A long line. ", 900), Time: at,
		Tags: []string{"Ops", "web"}, Supersedes: []event.Key{{ID: "old"}}, Pinned: true, Expires: at.AddDate(1, 0, 0),
		Source: "mine", Hash: "abc", Messages: []event.Message{{Role: "user", Content: "Hello"}},
	}
	b := newBed(t, note("old", "walrus"), k)
	check := func() {
		equal(t, b.get("a").Knowledge, k)
		equal(t, b.get("old").SupersededBy, "[{knowledge a}]")
		d := b.View().Find(event.KindKnowledge, "a")
		equal(t, fmt.Sprint(d.Marks()), fmt.Sprint(k.Tags, true, k.Expires))
		equal(t, []any{d.Source(), d.Hash(), d.HasTag([]string{"ops"})}, "[mine abc true]")
		equal(t, []bool{d.ExpiredAt(k.Expires), d.ExpiredAt(k.Expires.Add(1)), d.ExpiredAt(time.Time{})}, "[false true false]")
	}
	check()
	b.flushAll()
	must(t, b.reopen())
	check()
}

// Small parts share a record and large ones do not, and any may come again with other marks.
func TestADocumentHasTheMarksOfItsPresentParts(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			chance := rand.New(rand.NewPCG(seed, 0))
			b := newBed(t)
			var parts [5]event.Knowledge
			for step := range 40 {
				number := chance.IntN(len(parts))
				if step < len(parts) {
					number = step
				}
				part := event.Knowledge{ID: "a", Part: number + 1, Content: "word ", Pinned: chance.IntN(6) == 0}
				if chance.IntN(8) == 0 {
					part.Content = strings.Repeat("word ", maxJoinedBytes)
				}
				if chance.IntN(4) == 0 {
					part.Tags = []string{fmt.Sprint("Tag", chance.IntN(3))}
					part.Expires = time.Unix(2e9+chance.Int64N(9), 0).UTC()
				}
				parts[number] = part
				b.apply(part)
				if step == 3 && seed%4 == 0 {
					b.flushAll()
					must(t, b.reopen())
				}

				var want event.Knowledge
				for _, part := range parts {
					document.AddDetails(&want, &part)
				}
				check := func(tags []string, pinned bool, expires time.Time) {
					t.Helper()
					equal(t, fmt.Sprint(step, tags, pinned, expires), fmt.Sprint(step, want.Tags, want.Pinned, want.Expires))
				}
				got := b.get("a")
				check(got.Tags, got.Pinned, got.Expires)
				check(b.View().Find(event.KindKnowledge, "a").Marks())
				equal(t, len(b.View().Pinned()) == 1, want.Pinned)
			}
		})
	}
}

func TestAMatchIsLocatedAfterItsDocumentHasChanged(t *testing.T) {
	long := func(part int, word string) event.Knowledge {
		return event.Knowledge{ID: "a", Part: part, Content: strings.Repeat(word+" ", 300)}
	}
	b := newBed(t, long(2, "walrus"))
	match := search.Match{Key: event.Key{Kind: event.KindKnowledge, ID: "a"}}
	match.Part, match.Passage = b.View().Place(0)
	b.apply(long(1, "otter"), long(3, "heron"))
	ordinal, err := b.View().Locate(match)
	must(t, err)
	p, err := b.View().Passage(ordinal)
	must(t, err)
	equal(t, slices.Compact(strings.Fields(p.Text.Text)), "[walrus]")

	b.apply(event.Forget{ID: "a"})
	_, err = b.View().Locate(match)
	equal(t, err, search.ErrNotFound)
}

func TestAnIndexOfAnotherVersionIsRefused(t *testing.T) {
	b := newBed(t, note("a", "walrus"))
	b.flushAll()
	defer func(version string) { formatVersion = version }(formatVersion)
	formatVersion += "+"
	if err := b.reopen(); err == nil || !strings.Contains(err.Error(), "its version is") {
		t.Errorf("Load gives %v", err)
	}
}

// Most notes extend a chain, and the rest fork, join, close or cut one.
func TestRememberedSuccessorsAreThoseFoundAfresh(t *testing.T) {
	extended := 0
	for seed := range uint64(30) {
		chance := rand.New(rand.NewPCG(seed, 0))
		b := newBed(t, note("0", "walrus"))
		for step := 1; step <= 40; step++ {
			anyID := func() string { return fmt.Sprint(chance.IntN(step + 2)) }
			k := note(fmt.Sprint(step), "walrus")
			k.Supersedes = []event.Key{{ID: fmt.Sprint(step - 1)}}
			switch chance.IntN(12) {
			case 0:
				k.ID = anyID()
			case 1:
				k.Supersedes[0].ID = anyID()
			case 2:
				k.Supersedes = append(k.Supersedes, event.Key{ID: anyID()})
			case 3:
				b.apply(event.Forget{ID: anyID()})
			}
			b.apply(k)
			c := &b.View().s.catalog
			if c.succession != nil {
				extended++
			}
			afresh := document.Succession[*Document]{Overruling: c.overrulers, NewestFirst: NewestFirst}
			for _, id := range chance.Perm(step + 2)[chance.IntN(step):] {
				d := c.find(event.KindKnowledge, fmt.Sprint(id))
				if d == nil {
					continue
				}
				want := afresh.Successors(d).Documents
				if want[0] == d {
					want = nil
				}
				if !slices.Equal(b.View().Successors(d), want) {
					t.Fatalf("seed %d, step %d: note %d has other successors than it should", seed, step, id)
				}
			}
		}
	}
	if extended < 300 {
		t.Errorf("only %d notes kept the succession", extended)
	}
}

func TestAnIndexOfAnEarlierLayoutIsNotCalledDamaged(t *testing.T) {
	b := newBed(t)
	earlier := func() (disk.Batch, error) { return disk.Batch{Checkpoint: []byte(`{"Version":"layout 13"}`)}, nil }
	must(t, b.disk.Write(earlier, nil))
	must(t, b.Close())
	root := filepath.Join(b.dir, "root.bolt")
	data, err := os.ReadFile(root)
	must(t, err)
	must(t, os.WriteFile(root, []byte(strings.ReplaceAll(string(data), "groups", "absent")), 0o600))
	b.State = New(b.dir, b.shared)
	equal(t, b.Load(), fmt.Sprintf(`its version is "layout 13", not %q`, formatVersion))
}
