package disk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"github.com/taskbrief/taskbrief/internal/text/analysis"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

// newIndex returns an index that the test closes. Close it earlier with the function.
func newIndex(t *testing.T, dir string) (*Index, func()) {
	shared := NewShared(slog.New(slog.DiscardHandler))
	d := New(dir, shared)
	closed := false
	closeOnce := func() {
		if !closed {
			closed = true
			_ = d.Close() // some tests damage it
			shared.Close()
		}
	}
	t.Cleanup(closeOnce)
	return d, closeOnce
}

const everyPassage analysis.Term = 1<<analysis.TermBits - 1

// batchOf has records of two passages each. Passage n holds the terms n and everyPassage.
func batchOf(checkpoint string, first uint32, bodies ...string) Batch {
	b := Batch{Checkpoint: []byte(checkpoint)}
	var own, common []Posting
	for _, body := range bodies {
		b.Records = append(b.Records, Record{Span: Span{first, first + 2}, Entry: fmt.Append(nil, "entry", first), Body: []byte(body)})
		for range 2 {
			own = append(own, Posting{analysis.Term(first), first<<PassageShift | 1})
			common = append(common, Posting{everyPassage, first<<PassageShift | 1})
			first++
		}
	}
	b.Postings = slices.Values(append(own, common...))
	return b
}

func write(t *testing.T, d *Index, b Batch) {
	t.Helper()
	must(t, d.Write(func() (Batch, error) { return b, nil }, func(err error) { t.Error(err) }))
}

// holders returns the passages that hold a term.
func holders(t *testing.T, d *Index, term analysis.Term) (passages []uint32) {
	t.Helper()
	values, err := d.Postings(term)
	must(t, err)
	for _, value := range values {
		equal(t, value%(1<<PassageShift), "1")
		passages = append(passages, value>>PassageShift)
	}
	return passages
}

func load(t *testing.T, d *Index) string {
	t.Helper()
	checkpoint, entries, err := d.Load()
	must(t, err)
	slices.SortFunc(entries, bytes.Compare)
	return fmt.Sprintf("%s %s", checkpoint, entries)
}

func TestBatchesAreReadBackAlsoAfterARestart(t *testing.T) {
	dir := t.TempDir()
	d, closeIndex := newIndex(t, dir)
	write(t, d, batchOf("one", 0, "walrus", "otter"))
	second := batchOf("two", 4, "heron")
	second.Delete = []Span{{2, 4}}
	write(t, d, second)
	check := func() {
		equal(t, holders(t, d, everyPassage), "[0 1 4 5]")
		equal(t, holders(t, d, 0), "[0]")
		equal(t, holders(t, d, 2), "[]")
		body, err := d.Body(4)
		must(t, err)
		equal(t, string(body), "heron")
	}
	check()
	closeIndex()

	d, _ = newIndex(t, dir)
	equal(t, load(t, d), "two [entry0 entry4]")
	check()
	equal(t, d.OpenFiles() > 1, "true")
	_, err := d.Body(2)
	equal(t, errors.Is(err, ErrDamaged), "true")
}

func TestPostingsOfNoRecordAreLeftOut(t *testing.T) {
	d, _ := newIndex(t, t.TempDir())
	b := batchOf("one", 0, "a", "b", "c", "d", "e")
	b.Records = []Record{b.Records[1], b.Records[3]}
	write(t, d, b)
	equal(t, holders(t, d, everyPassage), "[2 3 6 7]")
}

func TestLoadRefusesChangedBytes(t *testing.T) {
	for pattern, change := range map[string]func([]byte) []byte{
		"*.zap":     func(data []byte) []byte { data[len(data)/2] ^= 1; return data },
		"root.bolt": func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("position 1"), []byte("position 7")) },
	} {
		t.Run(pattern, func(t *testing.T) {
			dir := t.TempDir()
			d, closeIndex := newIndex(t, dir)
			write(t, d, batchOf("position 1", 0, "walrus"))
			closeIndex()
			paths, _ := filepath.Glob(filepath.Join(dir, pattern))
			for _, path := range paths {
				data, err := os.ReadFile(path)
				must(t, err)
				must(t, os.WriteFile(path, change(data), 0o600))
			}
			d, _ = newIndex(t, dir)
			_, _, err := d.Load()
			equal(t, errors.Is(err, ErrDamaged), "true")
		})
	}
}

func TestAFileCutWhileMappedIsAnErrorAndNoCrash(t *testing.T) {
	d, _ := newIndex(t, t.TempDir())
	write(t, d, batchOf("one", 0, "walrus"))
	for _, path := range d.segmentPaths() {
		must(t, os.Truncate(path, 0))
	}
	_, err := d.Postings(everyPassage)
	equal(t, errors.Is(err, ErrDamaged), "true")
	_, err = d.Body(0)
	equal(t, errors.Is(err, ErrDamaged), "true")
}

func TestABatchThatCannotBeBuiltDamagesTheIndex(t *testing.T) {
	d, _ := newIndex(t, t.TempDir())
	err := d.Write(func() (Batch, error) { panic("no batch") }, nil)
	equal(t, errors.Is(err, ErrDamaged) && errors.Is(d.Damage(), ErrDamaged), "true")
}

// refusedWrite starts a write into a folder that a file is in the way of, and returns once it has failed.
func refusedWrite(t *testing.T) (d *Index, closeIndex func(), obstacle string, outcome chan error) {
	obstacle = filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(obstacle, nil, 0o600))
	d, closeIndex = newIndex(t, filepath.Join(obstacle, "index"))
	troubled := make(chan struct{})
	outcome = make(chan error)
	go func() {
		outcome <- d.Write(func() (Batch, error) { return batchOf("one", 0, "walrus"), nil }, func(error) { close(troubled) })
	}()
	<-troubled
	return d, closeIndex, obstacle, outcome
}

func TestARefusedWriteGoesOnUntilItSucceeds(t *testing.T) {
	d, _, obstacle, outcome := refusedWrite(t)
	must(t, os.Remove(obstacle))
	must(t, <-outcome)
	equal(t, holders(t, d, everyPassage), "[0 1]")
}

func TestCloseEndsARefusedWriteAndACompactionBehindIt(t *testing.T) {
	d, closeIndex, _, outcome := refusedWrite(t)
	go func() { outcome <- d.Compact(t.Context()) }()
	closeIndex()
	for range 2 {
		equal(t, errors.Is(<-outcome, context.Canceled), "true")
	}
}

func TestAClosedIndexLeavesItsFolderAlone(t *testing.T) {
	dir := t.TempDir()
	old, closeOld := newIndex(t, dir)
	closeOld()
	next, _ := newIndex(t, dir)
	write(t, next, batchOf("one", 0, "walrus"))
	for range 20 { // a select chooses by chance
		equal(t, old.Compact(t.Context()) != nil, "true")
		equal(t, old.Write(func() (Batch, error) { return Batch{}, nil }, nil) != nil, "true")
	}
	equal(t, len(next.segmentPaths()), "1")
}

func TestCompactRemovesDeletedBytes(t *testing.T) {
	const private = "qzjxkvwpfy" // it does not compress, so it stands in Bleve's files as it is
	for _, moreSegments := range []uint32{0, 3} {
		dir := t.TempDir()
		d, closeIndex := newIndex(t, dir)
		write(t, d, batchOf("one", 0, private, "kept"))
		equal(t, isOnDisk(dir, []byte(private)), "true")
		for i := range moreSegments {
			write(t, d, batchOf("more", 4+2*i, "more"))
		}
		write(t, d, Batch{Checkpoint: []byte("last"), Delete: []Span{{0, 2}}})
		must(t, d.Compact(t.Context()))
		equal(t, isOnDisk(dir, []byte(private)), "false")
		closeIndex()

		d, _ = newIndex(t, dir)
		checkpoint, entries, err := d.Load()
		must(t, err)
		equal(t, fmt.Sprint(string(checkpoint), len(entries)), fmt.Sprint("last", 1+moreSegments))
		equal(t, holders(t, d, 2), "[2]")
	}
}

func TestDeletedPostingsGoWithHalfOfTheirGroupOrACompaction(t *testing.T) {
	dir := t.TempDir()
	d, closeIndex := newIndex(t, dir)
	write(t, d, batchOf("one", 0, "a", "b", "c", "d"))
	write(t, d, batchOf("two", 8, "e"))
	write(t, d, Batch{Delete: []Span{{0, 2}, {8, 10}}})
	equal(t, holders(t, d, everyPassage), "[0 1 2 3 4 5 6 7]")
	write(t, d, Batch{Delete: []Span{{4, 6}}})
	equal(t, holders(t, d, everyPassage), "[2 3 6 7]")

	write(t, d, batchOf("three", 10, "f", "g", "h"))
	write(t, d, Batch{Delete: []Span{{12, 14}}})
	closeIndex()
	d, _ = newIndex(t, dir)
	load(t, d)
	equal(t, holders(t, d, 12), "[12]")
	must(t, d.Compact(t.Context()))
	equal(t, holders(t, d, everyPassage), "[2 3 6 7 10 11 14 15]")
	equal(t, holders(t, d, 12), "[]")
	equal(t, d.groups.All, "[{{0 8} 4} {{10 16} 4}]")
}

// A term is a word's hash, so whoever guesses the word can look for it.
func TestCompactRemovesTheTermsOfDeletedPassages(t *testing.T) {
	const private analysis.Term = 0xa1b2c3d4e5f6
	dir := t.TempDir()
	d, _ := newIndex(t, dir)
	b := batchOf("one", 0, "a", "b", "c")
	b.Postings = slices.Values([]Posting{{private, 1}, {everyPassage, 2<<PassageShift | 1}})
	write(t, d, b)
	equal(t, isOnDisk(dir, packed{uint64(private)}.encode()), "true")
	write(t, d, Batch{Delete: []Span{{0, 2}}})
	must(t, d.Compact(t.Context()))
	equal(t, isOnDisk(dir, packed{uint64(private)}.encode()), "false")
	equal(t, holders(t, d, everyPassage), "[2]")
}

func TestACompactionLeavesOtherSegmentsAlone(t *testing.T) {
	d, _ := newIndex(t, t.TempDir())
	noise := make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	write(t, d, batchOf("one", 0, string(noise)))
	untouched := d.segmentPaths()[0]
	// Bleve scales a segment's bytes by its share of live documents, and merges all when few bytes are left.
	bodies := append([]string{"erased", string(noise)}, slices.Repeat([]string{"kept"}, 30)...)
	write(t, d, batchOf("two", 2, bodies...))
	write(t, d, Batch{Delete: []Span{{2, 4}}})
	must(t, d.Compact(t.Context()))
	equal(t, slices.Contains(d.segmentPaths(), untouched), "true")
}

func isOnDisk(dir string, wanted []byte) bool {
	paths, _ := filepath.Glob(filepath.Join(dir, "*"))
	return slices.ContainsFunc(paths, func(path string) bool {
		data, _ := os.ReadFile(path) // Bleve may have just merged it
		return bytes.Contains(data, wanted)
	})
}
