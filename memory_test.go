package taskbrief_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/taskbrief/taskbrief"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, dir string) *taskbrief.Memory {
	memory := must(taskbrief.Open(dir))
	t.Cleanup(func() { _ = memory.Close() })
	return memory
}

var (
	history = []event.Input{
		event.Task{ID: "pdf", Subject: "Render invoice PDFs", Attempt: 2},
		event.Result{TaskID: "pdf", Error: "The font is missing from the image."},
		event.Knowledge{ID: "adr-1", Content: "Invoice logos are PNG files."},
		event.Knowledge{ID: "adr-2", Content: "Invoice logos are SVG files.", Supersedes: []event.Key{{ID: "adr-1"}}},
		event.Knowledge{ID: "gone", Content: "Invoice PDFs once had no logo."},
		event.Forget{ID: "gone"},
	}
	retry = event.Task{ID: "pdf", Attempt: 3, Subject: "Render invoice PDFs with their logos"}
)

func checkHistory(t *testing.T, memory *taskbrief.Memory) {
	t.Helper()
	brief := must(memory.Brief(t.Context(), "shop", retry))
	if len(brief.Hits) != 1 || brief.Hits[0].ID != "adr-2" || !strings.Contains(brief.Context, "Attempt 2") || brief.Degraded {
		t.Errorf("got %s", brief.Prompt)
	}
}

func TestItBriefsAsAWorkerDoes(t *testing.T) {
	memory := open(t, "")
	c := must(client.New(testbed.Start(t, pipeline.Config{}).Conn, client.Config{}))
	for _, input := range history {
		must(0, memory.Add(t.Context(), "shop", input))
		must(c.Publish(t.Context(), "shop", input))
	}
	if got, want := must(memory.Brief(t.Context(), "shop", retry)), must(c.Enrich(t.Context(), "shop", retry)).Brief; got.Prompt != want.Prompt {
		t.Errorf("got %s\nwant %s", got.Prompt, want.Prompt)
	}
	checkHistory(t, memory)
}

var newFixture = flag.String("new-fixture", "", "write this version's folder to a new zip file, such as testdata/memory-v2.zip")

func TestWhatIsAddedOutlastsTheProcessAndTheIndex(t *testing.T) {
	dir := t.TempDir()
	memory := open(t, dir)
	must(0, memory.Add(t.Context(), "shop", history...))
	if _, err := taskbrief.Open(dir); err == nil || !strings.Contains(err.Error(), "open already") {
		t.Errorf("a second Open gave %v", err)
	}
	for _, lose := range []string{"nothing", "index"} {
		must(0, errors.Join(memory.Close(), os.RemoveAll(filepath.Join(dir, lose))))
		memory = open(t, dir)
		checkHistory(t, memory)
	}
	if *newFixture != "" {
		file := must(os.OpenFile(*newFixture, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644))
		archive := zip.NewWriter(file)
		must(0, errors.Join(memory.Close(), archive.AddFS(os.DirFS(dir)), archive.Close(), file.Close()))
	}
}

// TestEveryReleasedFolderOpensWhole must never have a fixture changed or removed to make it pass.
func TestEveryReleasedFolderOpensWhole(t *testing.T) {
	dir, archive := t.TempDir(), must(zip.OpenReader("testdata/memory-v1.zip"))
	must(0, errors.Join(os.CopyFS(dir, archive), archive.Close()))
	checkHistory(t, open(t, dir))
}

func TestAnInvalidInputStoresNone(t *testing.T) {
	memory := open(t, t.TempDir())
	err := memory.Add(t.Context(), "shop", event.Knowledge{ID: "k", Content: "valid"}, event.Result{Output: "whose?"})
	if refusal, _ := errors.AsType[*event.Error](err); refusal == nil || !strings.Contains(refusal.Message, "task_id") {
		t.Errorf("got %v", err)
	}
	if _, err := memory.Get(t.Context(), "shop", event.Key{ID: "k"}); !errors.Is(err, taskbrief.ErrNotFound) {
		t.Errorf("got %v", err)
	}
	if err := memory.Add(t.Context(), "../shop", history...); err == nil {
		t.Error("a path was taken for a session")
	}
}

func TestAnErasureLeavesNoBytes(t *testing.T) {
	dir := t.TempDir()
	memory := open(t, dir)
	must(0, memory.Add(t.Context(), "shop", append(history, event.Knowledge{ID: "patient", Content: "PRIVATE remark"})...))
	must(0, memory.Close())
	memory = open(t, dir)
	must(0, memory.Add(t.Context(), "shop", event.Forget{ID: "patient", Erase: true}))
	checkHistory(t, memory)
	must(0, memory.Close())
	must(0, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte("PRIVATE")) {
			t.Errorf("%s still holds the text", path)
		}
		return err
	}))
}

func TestSessionsAreApartButForTheScopesThatATaskNames(t *testing.T) {
	memory := open(t, t.TempDir())
	var adding sync.WaitGroup
	for _, session := range []string{"shared-ops", "other"} {
		adding.Go(func() {
			must(0, memory.Add(t.Context(), session, event.Knowledge{ID: session, Content: "Nightly backups go to the walrus bucket."}))
		})
	}
	adding.Wait()
	brief := must(memory.Brief(t.Context(), "shop", event.Task{Subject: "Check the nightly backups", Scopes: []string{"shared-ops", "other"}}))
	if got := fmt.Sprintf("%d %s %s", len(brief.Hits), brief.Hits[0].ID, brief.Warnings[0].Code); got != "1 shared-ops invalid_scope" {
		t.Errorf("got %s", got)
	}
}

func TestAnIndexIsNotKeptForARestoredLog(t *testing.T) {
	dir, backup := t.TempDir(), t.TempDir()
	logs := filepath.Join(dir, "sessions")
	add := func(id string) {
		memory := open(t, dir)
		must(0, memory.Add(t.Context(), "shop", event.Knowledge{ID: id, Content: "A note"}))
		must(0, memory.Close())
	}
	add("first")
	must(0, os.CopyFS(backup, os.DirFS(logs)))
	add("lost")
	must(0, errors.Join(os.RemoveAll(logs), os.CopyFS(logs, os.DirFS(backup))))
	add("new")
	memory := open(t, dir)
	for id, want := range map[string]error{"first": nil, "lost": taskbrief.ErrNotFound, "new": nil} {
		if _, err := memory.Get(t.Context(), "shop", event.Key{ID: id}); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", id, err, want)
		}
	}
}

func TestADamagedLogIsAnError(t *testing.T) {
	header := 2 * os.Getpagesize()
	for name, damage := range map[string]func(data []byte) []byte{
		"zeroed":    func(data []byte) []byte { clear(data[header:]); return data },
		"cut short": func(data []byte) []byte { return data[:header] },
	} {
		dir := t.TempDir()
		memory := open(t, dir)
		must(0, errors.Join(memory.Add(t.Context(), "shop", history...), memory.Close()))
		path := must(filepath.Glob(filepath.Join(dir, "sessions", "*")))[0]
		must(0, os.WriteFile(path, damage(must(os.ReadFile(path))), 0o600))
		memory = open(t, dir)
		_, reading := memory.Brief(t.Context(), "shop", retry)
		for _, err := range []error{reading, memory.Add(t.Context(), "shop", retry)} {
			if err == nil || !strings.Contains(err.Error(), path) {
				t.Errorf("%s: got %v, want an error that names the file", name, err)
			}
		}
	}
}

func TestAnEndedContextIsAnError(t *testing.T) {
	memory := open(t, "")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, briefing := memory.Brief(ctx, "shop", retry)
	if adding := memory.Add(ctx, "shop", retry); !errors.Is(briefing, context.Canceled) || !errors.Is(adding, context.Canceled) {
		t.Errorf("got %v and %v", briefing, adding)
	}
}

func TestOnlyAddingTakesAPlaceInATemporaryMemory(t *testing.T) {
	memory := open(t, "")
	must(memory.Brief(t.Context(), "only-read", retry))
	for n := range 1024 {
		must(0, memory.Add(t.Context(), fmt.Sprint(n), event.Knowledge{ID: "k", Content: "A note"}))
	}
	if err := memory.Add(t.Context(), "more", retry); err == nil || !strings.Contains(err.Error(), "at most 1024") {
		t.Errorf("got %v", err)
	}
	must(memory.Get(t.Context(), "0", event.Key{ID: "k"}))
}

func TestAnErasureDegradesNoBriefBesideIt(t *testing.T) {
	memory := open(t, t.TempDir())
	must(0, memory.Add(t.Context(), "shop", history...))
	erasing, stop := context.WithCancel(t.Context())
	var briefing sync.WaitGroup
	for range 4 {
		briefing.Go(func() {
			for erasing.Err() == nil && !t.Failed() {
				checkHistory(t, memory)
			}
		})
	}
	for range 30 {
		must(0, memory.Add(t.Context(), "shop", event.Result{TaskID: "private"}, event.Forget{ID: "private", Erase: true}))
	}
	stop()
	briefing.Wait()
}

// pausing holds up the call that first asks whether it has ended.
type pausing struct {
	context.Context
	pause func()
}

func (p pausing) Err() error {
	p.pause()
	return nil
}

func TestASlowSessionHoldsUpNoOther(t *testing.T) {
	memory := open(t, t.TempDir())
	must(0, errors.Join(memory.Add(t.Context(), "shop", history...), memory.Add(t.Context(), "slow", history...)))
	must(0, memory.Add(t.Context(), "slow", event.Forget{ID: "gone", Erase: true})) // its index must now be built again
	meanwhile := sync.OnceFunc(func() { checkHistory(t, memory) })
	must(memory.Brief(pausing{t.Context(), meanwhile}, "slow", retry))
}
