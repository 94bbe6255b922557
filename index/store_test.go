package index

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func filesIn(t *testing.T, dir string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "[^.]*"))
	must(t, err)
	return paths
}

func TestSessionsStayApartAndSurviveARestart(t *testing.T) {
	dir := t.TempDir()
	names := []string{"team", "TEAM", "../team/a", strings.Repeat("x", 128)}
	store := openStore(t, Config{Dir: dir})
	for _, name := range names {
		acquire(t, store, name).apply(note(name, "walrus"), nil)
	}
	acquire(t, store, "no documents").apply(nil)
	late := acquire(t, store, "team")
	must(t, store.Close())
	if _, err := late.Search(t.Context(), search.Query{Subject: "walrus"}); !errors.Is(err, errClosed) {
		t.Errorf("a search after Close gives %v", err)
	}
	late.Release()
	equal(t, len(filesIn(t, dir)), len(names))

	store = openStore(t, Config{Dir: dir})
	for _, name := range names {
		s := acquire(t, store, name)
		equal(t, s.Position(), positionOf(2))
		s.finds("walrus", name)
	}
}

func TestDropEmptiesAHeldIndex(t *testing.T) {
	s := newSession(t, note("a", "walrus"))
	s.flush()
	must(t, s.store.Drop("s"))
	equal(t, len(filesIn(t, s.store.config.Dir)), 0)
	if _, err := s.Search(t.Context(), search.Query{Subject: "walrus"}); !errors.Is(err, ErrReset) {
		t.Errorf("Search after Drop gives %v", err)
	}
	if err := s.Apply(positionOf(2), note("b", "otter")); !errors.Is(err, ErrReset) {
		t.Errorf("Apply after Drop gives %v", err)
	}
	equal(t, s.Position(), Position{})

	again := acquire(t, s.store, "s")
	again.finds("walrus")
	again.apply(note("a", "walrus"))
	again.finds("walrus", "a")
	equal(t, s.Position(), Position{})

	s.Release()
	again.Release()
	must(t, s.store.Drop("s"))
	equal(t, s.store.OpenCount(), 0)
}

func TestIdleIndexesAreFlushedAndClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := openStore(t, Config{IdleAfter: time.Minute})
		acquire(t, store, "held")
		s := acquire(t, store, "idle")
		s.apply(note("a", "walrus"))
		s.Release()
		time.Sleep(2 * time.Minute)
		equal(t, store.OpenCount(), 1)
		acquire(t, store, "idle").finds("walrus", "a")
	})
}

func TestLimitsCloseIndexes(t *testing.T) {
	fill := func(t *testing.T, config Config, sessions int, input event.Input) *Store {
		store := openStore(t, config)
		for i := range sessions {
			s := acquire(t, store, fmt.Sprint(i))
			s.apply(input)
			s.Release()
		}
		time.Sleep(3 * inUseFor)
		equal(t, len(filesIn(t, store.config.Dir)), 0)
		return store
	}
	synctest.Test(t, func(t *testing.T) {
		equal(t, fill(t, Config{MaxMemoryBytes: 10 << 10}, 10, note("a", "walrus")).OpenCount(), 3)
	})
	synctest.Test(t, func(t *testing.T) {
		store := fill(t, Config{}, maxOpenIndexes+1, nil) // which leaves nothing to flush
		equal(t, store.OpenCount(), maxOpenIndexes)
		equal(t, acquire(t, store, "1").Position().Seq, 1)
		equal(t, acquire(t, store, "0").Position().Seq, 0)
	})
}

func TestDamageOnDiskMeansARebuild(t *testing.T) {
	rewrite := func(pattern string, change func([]byte) []byte) func(string) {
		return func(dir string) {
			paths, _ := filepath.Glob(filepath.Join(dir, pattern))
			for _, path := range paths {
				data, err := os.ReadFile(path)
				must(t, err)
				must(t, os.WriteFile(path, change(data), 0o600))
			}
		}
	}
	replace := func(old, with string) func([]byte) []byte {
		return func(data []byte) []byte { return []byte(strings.ReplaceAll(string(data), old, with)) }
	}
	for name, damage := range map[string]func(dir string){
		"flipped bit":     rewrite("*.zap", func(data []byte) []byte { data[len(data)/2] ^= 1; return data }),
		"cut segment":     rewrite("*.zap", func(data []byte) []byte { return data[:len(data)/2] }),
		"cut root":        rewrite("root.bolt", func(data []byte) []byte { return data[:2*os.Getpagesize()] }),
		"empty root":      rewrite("root.bolt", func([]byte) []byte { return nil }),
		"garbage":         rewrite("*", func([]byte) []byte { return []byte(strings.Repeat("garbage", 9000)) }),
		"edited position": rewrite("root.bolt", replace(`"Seq":1`, `"Seq":7`)),
	} {
		t.Run(name, func(t *testing.T) {
			s := newSession(t, note("a", "walrus"))
			must(t, s.store.Close())
			damage(s.dir)

			s = acquire(t, openStore(t, s.store.config), "s")
			equal(t, s.Position(), Position{})
			s.apply(note("a", "walrus"))
			s.flush()
			s.finds("walrus", "a")
		})
	}
}

func TestASegmentCutWhileOpenResetsTheIndex(t *testing.T) {
	s := newSession(t, note("a", "walrus"))
	s.flush()
	for _, path := range filesIn(t, s.dir) {
		if filepath.Ext(path) == ".zap" {
			must(t, os.Truncate(path, 0))
		}
	}
	if _, err := s.Search(t.Context(), search.Query{Subject: "walrus", Limit: 1}); !errors.Is(err, ErrReset) {
		t.Fatalf("Search gives %v", err)
	}
	if err := s.Apply(positionOf(2), nil); !errors.Is(err, ErrReset) {
		t.Errorf("Apply gives %v", err)
	}
	equal(t, s.Position(), Position{})
}

func TestAnUnwritableDiskIsServedFromTheBuffer(t *testing.T) {
	obstacle := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(obstacle, nil, 0o600))
	s := acquire(t, openStore(t, Config{Dir: filepath.Join(obstacle, "index")}), "s")
	for i := range 2 * store.MaxBufferedBatches * store.BatchPassages { // more than a working disk may lag by
		s.apply(note(fmt.Sprint(i), fmt.Sprint("walrus", i)))
	}
	var err error
	padding := strings.Repeat(" ", 1<<20)
	for i := 0; err == nil && i < 100; i++ {
		err = s.Apply(positionOf(s.Position().Seq+1), event.Knowledge{ID: fmt.Sprint("large", i), Kind: event.KindCode, Content: padding})
	}
	if err == nil || !strings.Contains(err.Error(), "not a directory") {
		t.Fatalf("Apply past the bound gives %v", err)
	}
	equal(t, s.search(search.Query{Subject: "walrus77"}).Ranked[0].ID, "77")

	must(t, os.Remove(obstacle))
	must(t, retry.For(t.Context(), time.Minute, func() error { return s.Apply(positionOf(s.Position().Seq+1), note("over", "otter")) }))
	s.finds("otter", "over")
}

func TestSearchesRunBesideWritesAndDrops(t *testing.T) {
	const writes = 2*store.BatchPassages + 100
	store, done := openStore(t, Config{}), make(chan struct{})
	var readers sync.WaitGroup
	for seed := range uint64(2) {
		readers.Go(func() {
			for prose := newProse(seed); ; {
				select {
				case <-done:
					return
				default:
				}
				s := acquire(t, store, "s")
				found, err := s.Search(t.Context(), search.Query{Subject: prose.words(5), Limit: 2})
				if len(found.Ranked) > 0 {
					_, err = s.Excerpt(t.Context(), found.Ranked[0])
				}
				if err != nil && !errors.Is(err, ErrReset) {
					t.Error(err)
				}
				s.Release()
			}
		})
	}
	s, prose := acquire(t, store, "s"), newProse(9)
	for i := range writes {
		s.apply(note(fmt.Sprint(i%1500), prose.words(8)))
	}
	must(t, store.Drop("s"))
	close(done)
	readers.Wait()
}
