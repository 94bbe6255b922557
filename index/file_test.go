package index

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func code(path, content string) event.Knowledge {
	return event.Knowledge{Kind: event.KindCode, ID: path, Content: content, Source: event.SourceSync}
}

// function fills a chunk.
func function(name, body string) string {
	return fmt.Sprintf("func %s() {\n\t%s\n%s}\n\n", name, body, strings.Repeat("\tstep(one, two)\n", 50))
}

// The files are this package's own, sent whole and in parts, and read from the buffer and from the disk.
func TestLineNumbersAreExact(t *testing.T) {
	paths, err := filepath.Glob("internal/store/[b-d]*.go")
	must(t, err)
	s, lines := newSession(t), map[string][]string{}
	for i, path := range paths {
		data, err := os.ReadFile(path)
		must(t, err)
		text := "\n \n" + string(data)
		lines[path] = strings.Split(text, "\n")
		if i%2 == 0 {
			whole := code(path, text)
			whole.Title, whole.Summary = strings.Repeat("long title ", 100), "a summary"
			s.apply(whole)
			continue
		}
		for number, part := range slices.Collect(slices.Chunk(strings.SplitAfter(text, "\n"), 25)) {
			piece := code(path, strings.Join(part, ""))
			piece.Part = number + 1
			s.apply(piece)
		}
	}
	checked := 0
	for range 2 {
		for _, subject := range []string{"package store import", "record ordinal", "error return", "bytes", "text string"} {
			for _, match := range s.search(search.Query{Subject: subject, Limit: 100}).Ranked {
				e := s.excerpt(match)
				if want := strings.Join(lines[match.ID][e.StartLine-1:e.EndLine], "\n"); e.Text != want {
					t.Fatalf("%s:%d-%d is shown as %q, and holds %q", match.ID, e.StartLine, e.EndLine, e.Text, want)
				}
				checked++
			}
		}
		s.flush()
	}
	if checked < 100 {
		t.Fatalf("only %d chunks were checked", checked)
	}
}

func TestADefinitionBeatsItsUses(t *testing.T) {
	const uses = "renewLeaseTable(); renewLeaseTable(); renewLeaseTable()"
	s := newSession(t,
		code("a.go", function("first", uses)+function("renewLeaseTable", "")+function("last", uses)),
		code("b.go", function("other", uses)))
	found := s.search(search.Query{Subject: "renewLeaseTable panics", Recent: []string{"in renewLeaseTable"}, ExactLimit: 3})
	for _, matches := range [][]search.Match{found.Ranked, found.Exact} {
		if text := s.excerpt(matches[0]).Text; !strings.HasPrefix(text, "func renewLeaseTable") {
			t.Errorf("the first %s match is %.40q", matches[0].Via, text)
		}
	}
}

func TestANamedLineOrTypePicksTheDeclaration(t *testing.T) {
	const method = "    def clean(self):\n        return check(self.value)\n\n"
	text := "class DateField:\n" + method + "class PriceField:\n" + method + "class NameField:\n" + method
	s := newSession(t, code("shop/forms.py", text), code("admin/forms.py", text))
	for body, want := range map[string]string{
		"PriceField rejects it; see shop.forms":                           "shop/forms.py PriceField.clean",
		`File "/srv/app/shop/forms.py", line 11, in clean`:                "shop/forms.py NameField.clean",
		`at C:\app\admin\forms.py:7`:                                      "admin/forms.py PriceField.clean",
		"https://example.com/blob/main/shop/forms.py#L3 and forms.py:900": "shop/forms.py DateField.clean",
	} {
		first := s.search(search.Query{Subject: "clean fails to check a value", Body: body, Places: true}).Places[0]
		equal(t, first.ID+" "+s.excerpt(first).Declaration.FullName(), want)
	}
}

func TestPathsAndRolesOrderFiles(t *testing.T) {
	s := newSession(t)
	for _, path := range []string{"pool/lease.go", "pool/misc.go", "pool/misc_test.go", "examples/misc.go", "web/misc.go"} {
		s.apply(code(path, function("run", "expire(lease)")))
	}
	for subject, want := range map[string]string{
		"leases expire early":             "pool/lease.go",
		"the pool's tests expire early":   "pool/misc_test.go",
		"add an example of how to expire": "examples/misc.go",
		"expire in web":                   "web/misc.go",
	} {
		if got := s.search(search.Query{Subject: subject}).Ranked[0].ID; got != want {
			t.Errorf("%q finds %s first, want %s", subject, got, want)
		}
	}
	wantIDs(t, s.search(search.Query{Subject: "expire", PathPrefix: "pool/misc"}).Ranked, "pool/misc.go", "pool/misc_test.go")
}

func TestHitsSpreadOverFilesAndLeaveRoomForNotes(t *testing.T) {
	s := newSession(t,
		event.Knowledge{ID: "note", Content: "Glaciers calve in spring."},
		code("long.go", strings.Repeat(function("run", "calve(glacier)"), 60)),
		code("short.go", function("run", "calve(glacier)")))
	var ids []string
	for _, match := range s.search(search.Query{Subject: "glacier calves"}).Ranked {
		ids = append(ids, match.ID)
	}
	slices.Sort(ids)
	equal(t, strings.Join(ids, " "), "long.go long.go long.go note short.go")
}

func TestSyncedMarkdownIsShownBySection(t *testing.T) {
	filler := strings.Repeat("Some words. ", 70)
	guide := code("guide.md", "# Install\n"+filler+"\n\n# Upgrade\n"+filler+"\nStop the glacier first.\n")
	guide.Kind = event.KindContext
	s := newSession(t, guide)
	if text := s.excerpt(s.search(search.Query{Subject: "glacier"}).Ranked[0]).Text; text != "# Upgrade\n"+filler+"\nStop the glacier first." {
		t.Errorf("shown as %q", text)
	}
}

// Pruning leaves a log without the superseded versions, and a restart an index that was read from the disk.
func TestFilesScoreTheSameAfterPruningAndReopening(t *testing.T) {
	current := []event.Input{code("a.go", function("calve", "glacier()")), code("a_test.go", function("testCalve", "calve()")+function("more", "glacier()"))}
	outcome := func(s session) (scores []float64, listed []event.Listed) {
		for _, match := range s.search(search.Query{Subject: "calve glacier"}).Ranked {
			scores = append(scores, match.Score)
		}
		listed, err := s.Holdings(event.SourceSync, search.Query{})
		must(t, err)
		slices.SortFunc(listed, func(a, b event.Listed) int { return strings.Compare(a.ID, b.ID) })
		return scores, listed
	}
	dir := t.TempDir()
	store := openStore(t, Config{Dir: dir})
	s := acquire(t, store, "s")
	s.apply(code("a.go", strings.Repeat(function("glacier", ""), 9)), code("gone.go", "calve"), event.Forget{ID: "gone.go"})
	s.apply(current...)
	s.flush()
	s.Release()
	must(t, store.Close())

	scores, listed := outcome(acquire(t, openStore(t, Config{Dir: dir}), "s"))
	wantScores, wantListed := outcome(newSession(t, current...))
	if len(scores) != 3 || len(listed) != 2 || !slices.Equal(scores, wantScores) || !reflect.DeepEqual(listed, wantListed) {
		t.Errorf("got %v and %v, want %v and %v", scores, listed, wantScores, wantListed)
	}
}
