package workspace

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestAFolderOfDecisions(t *testing.T) {
	note := func(front string) string { return "---\n" + front + "\n---\n# A decision\n" }
	tr := newTree(t, map[string]string{
		"adr/0007-cache.md": "The walrus is cached.\n", "adr/0008-queue.md": "Herons queue.\n", "adr/0009-log.md": "Egrets log.\n",
		"adr/0019-server.md": strings.ReplaceAll(note("Supersedes: ADR-7, ./0008-queue.md\ntags: [web, ui]"), "\n", "\r\n"),
		"adr/0020-rule.md":   note("supersedes:\n  - \"[[0009-log]]\"\n  - some-note\npinned: yes\nexpires: 2999-01-01"),
		"adr/0021-odd.md":    note("expires: soon\ntags: kept"),
	})
	tr.withWorker()
	report, err := tr.syncer().Sync(t.Context())
	tr.must(errors.Join(err, tr.finds("walrus", "adr/0019-server.md"), tr.finds("herons", "adr/0019-server.md"), tr.finds("egrets", "adr/0020-rule.md")))
	if len(report.Warnings) != 1 || !strings.HasPrefix(report.Warnings[0], "adr/0021-odd.md: expires is") {
		t.Errorf("warnings: %q", report.Warnings)
	}
	rule, err := tr.client.Get(t.Context(), session, event.Key{Kind: event.KindContext, ID: "adr/0020-rule.md"})
	if err != nil || !rule.Pinned || rule.Expires.Year() != 2999 || rule.Supersedes[1] != (event.Key{ID: "some-note"}) {
		t.Errorf("%+v, %v", rule, err)
	}
	tr.syncs("", "")
}

func TestFrontMatterLosesNothingWithoutAWord(t *testing.T) {
	note := event.Knowledge{Content: "---\ntitle: See #4\nx: &x [web]\ntags: *x\nsupersedes: #12\n---\n"}
	err := ReadFrontMatter(&note)
	if fmt.Sprint(note.Tags) != "[web]" || err == nil || !strings.HasPrefix(err.Error(), `YAML takes "#12" for a comment`) {
		t.Errorf("got the tags %v, and %v", note.Tags, err)
	}
}
