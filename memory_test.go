package taskbrief_test

import (
	"archive/zip"
	"bytes"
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
