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
	err := ReadFrontMatter("a.md", &note)
	if fmt.Sprint(note.Tags) != "[web]" || err == nil || !strings.HasPrefix(err.Error(), `YAML takes "#12" for a comment`) {
		t.Errorf("got the tags %v, and %v", note.Tags, err)
	}
}

func TestADecisionGivesWayToTheSuccessorThatItNames(t *testing.T) {
	old := map[string]string{
		"walrus": "---\nstatus: superseded\nsuperseded_by: ADR-0011\n---\n",
		"heron":  "---\nsupersededBy: \"[[0011-codes]]\"\n---\n",
		"egret":  "---\nstatus: \"superseded by ADR-0011\"\n---\n",
		"puffin": "# Numbers\n\n## Status\n\nSuperseded by [11. Random codes](0011-codes.md)\n\n",
		"marmot": "# Numbers\n\n* **Status:** superseded by ADR 11.\n\n",
	}
	files := map[string]string{
		"adr/partly.md": "## Status\n\nSuperseded in part by ADR-11\n\nThe ibex stays.\n",
		"adr/gone.md":   "---\nstatus: Superseded\n---\nThe otter went.\n",
	}
	for word, head := range old {
		files["adr/"+word[:2]+".md"] = head + "The " + word + " counts.\n"
	}
	tr := newTree(t, files)
	tr.watch(tr.withWorker().Conn)
	tr.write(map[string]string{"adr/0011-codes.md": "Every stub gets random letters.\n"})
	want := map[string]string{"ibex": "adr/partly.md"}
	for word := range old {
		want[word] = "adr/0011-codes.md"
	}
	tr.settles(want)
	if gone, err := tr.client.Get(t.Context(), session, event.Key{Kind: event.KindContext, ID: "adr/gone.md"}); gone.Title != "Superseded: gone.md" {
		t.Errorf("%+v, %v", gone, err)
	}
	tr.write(map[string]string{"adr/wa.md": "The walrus counts again.\n"})
	tr.settles(map[string]string{"walrus": "adr/wa.md"})
}
