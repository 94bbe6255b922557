package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const session = "shared-tree"

// tree is a folder under test, and the session that it is synced to.
type tree struct {
	*testing.T
	dir    string
	client *client.Client
}

func newTree(t *testing.T, files map[string]string) *tree {
	tr := &tree{T: t, dir: t.TempDir()}
	tr.write(files)
	return tr
}

func (tr *tree) withWorker() *testbed.Bed {
	bed := testbed.Start(tr.T, pipeline.Config{})
	var err error
	tr.client, err = client.New(bed.Conn, client.Config{})
	tr.must(err)
	return bed
}

func (tr *tree) must(err error) {
	tr.Helper()
	if err != nil {
		tr.Fatal(err)
	}
}

func (tr *tree) path(name string) string { return filepath.Join(tr.dir, name) }

func (tr *tree) write(files map[string]string) {
	tr.Helper()
	for name, text := range files {
		tr.must(os.MkdirAll(filepath.Dir(tr.path(name)), 0o755))
		tr.must(os.WriteFile(tr.path(name), []byte(text), 0o644))
	}
}

func (tr *tree) syncer() *Syncer {
	tr.Helper()
	s, err := New(Config{Dir: tr.dir, Client: tr.client, Session: session, DryRun: tr.client == nil})
	tr.must(err)
	return s
}

// syncs checks the ids that a new syncer publishes and forgets.
func (tr *tree) syncs(published, forgotten string) Report {
	tr.Helper()
	report, err := tr.syncer().Sync(tr.Context())
	tr.must(err)
	if idsOf(report.Published) != published || idsOf(report.Forgotten) != forgotten {
		tr.Fatalf("published %q and forgot %q, want %q and %q", idsOf(report.Published), idsOf(report.Forgotten), published, forgotten)
	}
	return report
}

func idsOf(keys []event.Key) string {
	var ids []string
	for _, key := range keys {
		ids = append(ids, key.ID)
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}

// finds checks which documents a word is found in.
func (tr *tree) finds(word, want string) error {
	reply, err := tr.client.Search(tr.Context(), session, event.SearchRequest{Query: word, Options: event.Options{MinScore: new(0.0)}})
	var keys []event.Key
	for _, hit := range reply.Hits {
		keys = append(keys, event.Key{ID: hit.ID})
	}
	if err == nil && idsOf(keys) != want {
		return fmt.Errorf("%s is found in %q, want %q", word, idsOf(keys), want)
	}
	return err
}
