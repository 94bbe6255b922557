package index

import (
	"fmt"
	"testing"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestWhichTermsAreAReasonByThemselves(t *testing.T) {
	s := newSession(t,
		note("code", "error[E0382]: borrow of moved value"),
		note("path", `panic at C:\work\src\ledger\settle.rs:88`),
		note("both", "E0382 again, in src/ledger/settle.rs"),
		note("generic", "IOException while reading README.md"),
		note("hash", "Bisect ended at 5be31f0a77c2d94e6b8a10f3c5d7e9021b4a6c88"),
		note("ADR-12", "Queues are durable"),
		note("4821", "Pager rota"), note("7", "Lunch"), note("test", "Parking"),
		event.Task{ID: "OPS-44", Subject: "Halve the bill"}, event.Result{TaskID: "OPS-44", Output: "Moved to spot instances"},
	)
	for _, c := range []struct {
		body, recent string
		want         []string
	}{
		{body: "It fails with E0382", want: []string{"both", "code"}},
		{body: "It fails in ledger/settle.rs"},
		{recent: "see ledger/settle.rs for E0382", want: []string{"both", "path", "code"}},
		{recent: `{"stderr": "build failed\nE0382"}`, want: []string{"both", "code"}},
		{recent: "an IOException in README.md"},
		{body: "Revert 5be31f0", want: []string{"hash"}},
		{body: "Revert 5be31f0a77c2", want: []string{"hash"}},
		{body: "Revisit adr-12.", want: []string{"ADR-12"}},
		{body: "Follows OPS-44", want: []string{"OPS-44"}},
		{body: "See #4821", want: []string{"4821"}},
		{body: "Use port 4821 for test #7"},
	} {
		found := s.search(search.Query{Subject: "carry on", Body: c.body, Recent: []string{c.recent}, ExactLimit: 3, MinScore: 1}).Exact
		if got := idsOf(found); fmt.Sprint(got) != fmt.Sprint(c.want) {
			t.Errorf("%q with %q finds %q, want %q", c.body, c.recent, got, c.want)
		}
		for _, match := range found {
			if match.Via != "exact" || match.Score < defaultMinScore {
				t.Errorf("%s comes by %s, at %v", match.ID, match.Via, match.Score)
			}
		}
	}
	wantIDs(t, s.search(search.Query{Body: "E0382", ExactLimit: 3, Exclude: []event.Key{{ID: "both"}}}).Exact, "code")

	for i := range 8 {
		s.apply(note(fmt.Sprint("again", i), "E0382"))
	}
	wantIDs(t, s.search(search.Query{Body: "E0382", ExactLimit: 3}).Exact)
}

func TestTheRecentTurnsAreEvidence(t *testing.T) {
	s := newSession(t, note("a", "The import stalls in ledgerReader"), note("b", "The import stalls in stockWriter"))
	for recent, want := range map[string]string{"at ledgerReader": "a", "at stockWriter": "b"} {
		equal(t, s.search(search.Query{Subject: "The import stalls", Recent: []string{recent}}).Ranked[0].ID, want)
	}
}
