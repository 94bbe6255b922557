package enrich_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func source(path, content string) event.Knowledge {
	return event.Knowledge{Kind: event.KindCode, ID: path, Content: content, Source: event.SourceSync}
}

// ledger has the method carry_balances on lines 5 to 8, and a function of 202 lines that rounds on its line 162.
var ledger = source("books/ledger.py", `class Ledger:
    def load(self, path):
        return open(path).read()

    # Runs at the end of a month.
    def carry_balances(self):
        for account in self.accounts:
            account.opening = account.closing


def print_statement(rows):
`+strings.Repeat("    write(rows.pop(), margin, font)\n", 150)+"    apply_banker_rounding(pennies)\n"+strings.Repeat("    write(rows.pop(), margin, font)\n", 50))

func shop(t *testing.T) *world {
	return newWorld(t, ledger, source("mail/send.py", "def send(letter):\n    return post(letter)\n"))
}

func describePlaces(places []event.Place) string {
	var all []string
	for _, p := range places {
		all = append(all, fmt.Sprintf("%s:%d-%d %s.%s", p.Path, p.StartLine, p.EndLine, p.Parent, p.Name))
	}
	return strings.Join(all, ", ")
}

func TestAPlaceIsADeclarationAndIsQuotedWhole(t *testing.T) {
	brief := shop(t).brief(event.Task{Subject: "carry_balances sets the wrong opening of an account"})
	same(t, "the first place", describePlaces(brief.Places[:1]), "books/ledger.py:5-8 Ledger.carry_balances")
	hit := brief.Hits[0]
	same(t, "the hit", fmt.Sprint(hit.Name, hit.StartLine, hit.EndLine, hit.Truncated), "carry_balances5 8 false")
	holds(t, brief.Context, "(lines 5-8, Ledger.carry_balances)\n> ```py\n>     # Runs at", "closing\n> ```\n> **Relevance", "\n> books/ledger.py:5-8 Ledger.carry_balances\n")
	lacks(t, brief.Context, "Date:", "truncated")
	same(t, "an echo", strings.TrimSpace(scrub.Text(brief.Context+"\n\nDone.")), "Done.")
}

func TestALongDeclarationIsMarkedWhereItIsCut(t *testing.T) {
	brief := shop(t).brief(event.Task{Subject: "Banker rounding loses pennies on statements"})
	same(t, "the first place", describePlaces(brief.Places[:1]), "books/ledger.py:11-212 .print_statement")
	hit := brief.Hits[0]
	same(t, "it holds the line", hit.Truncated && hit.StartLine > 11 && hit.StartLine <= 162 && hit.EndLine >= 162 && hit.EndLine < 212, true)
	holds(t, brief.Context, ", print_statement)\n> [… truncated]\n> ```py\n", "```\n> [… truncated]\n> **Relevance")
}

func TestPlacesKeepToTheirLimits(t *testing.T) {
	w := newWorld(t).add("shared-lib", source("lib/glacier.go", "func calveGlacier() {\n\tmelt()\n}\n"))
	for i := range 8 {
		w.add(own, source(fmt.Sprintf("ice/f%d.go", i), strings.Repeat("func calveGlacier() {\n\tmelt()\n}\n\n", 4)))
	}
	task := event.Task{Subject: "calveGlacier melts too fast", Scopes: []string{"shared-lib"}}
	places, files := w.brief(task).Places, map[string]bool{}
	for i, place := range places {
		files[place.Scope+" "+place.Path] = true
		same(t, "best first", i == 0 || place.Score <= places[i-1].Score, true)
	}
	same(t, "places and files", fmt.Sprint(len(places) <= 10, len(files), files["shared-lib lib/glacier.go"]), "true 5 true")

	task.AutoSearch.TokenBudget = new(150)
	brief := w.brief(task)
	same(t, "within a small budget", brief.Tokens <= 150 && len(brief.Places) < len(places), true)
	same(t, "named in the context", strings.Count(brief.Context, " calveGlacier\n"), len(brief.Places))
}

func TestSomeTasksHaveNoPlaces(t *testing.T) {
	const subject = "carry_balances sets the wrong opening of an account"
	w := shop(t)
	for name, task := range map[string]event.Task{
		"no subject":        {Subject: "read it again and go on"},
		"another project's": {Subject: "Kerberos tickets expire on the datanode", Description: "The namenode refuses to open the block, and the account is locked."},
		"other kinds":       {Subject: subject, AutoSearch: event.Options{Kinds: []string{event.KindResult}}},
		"no results":        {Subject: subject, AutoSearch: event.Options{MaxResults: new(0)}},
		"another folder":    {Subject: subject, AutoSearch: event.Options{PathPrefix: "mail/"}},
		"excluded":          {Subject: subject, AutoSearch: event.Options{Exclude: []event.Key{{ID: ledger.ID}}}},
	} {
		brief := w.brief(task)
		same(t, name, describePlaces(brief.Places)+brief.Context, "")
	}
}

func TestAResultLeadsWithItsOutcomeAndSaysWhichFilesAreGone(t *testing.T) {
	result := event.Result{
		TaskID: "t", Subject: "Export the walrus ledger", Description: "The auditors want it as a spreadsheet.", Output: "It is written as CSV now.",
		Files: []string{"/repo/books/ledger.py", "books/export.py", "logo.png"},
	}
	task := event.Task{Subject: "Export the walrus ledger as a spreadsheet"}
	holds(t, shop(t).add(own, result).brief(task).Context,
		"> Files: /repo/books/ledger.py, logo.png\n> Files since removed, or not synced: books/export.py\n> It is written as CSV now.\n>\n> Task: The auditors")
	holds(t, newWorld(t, result).brief(task).Context, "> Files: /repo/books/ledger.py, books/export.py, logo.png\n> It is")
}

func TestAFilesFirstLinesAreNotFoundByItsPath(t *testing.T) {
	for _, start := range []string{"package books\n\n", "\n\n"} {
		w := newWorld(t, source("books/ledger.go", start+"func carryBalances() {\n\twalrus()\n}\n"), source("mail/send.go", "func send() {\n}\n"))
		brief := w.brief(event.Task{Subject: "carryBalances of the walrus ledger is wrong"})
		same(t, "places", describePlaces(brief.Places), "books/ledger.go:3-5 .carryBalances")
		same(t, "hits", len(brief.Hits), 1)
	}
}

func TestALineIsFoundInAFileWhosePartsEndWithinLines(t *testing.T) {
	const method = "def clean():\n    return check(value)\n\n"
	first, second := source("shop/forms.py", strings.Repeat(method, 40)+"# cut"), source("shop/forms.py", " here\n"+method+method)
	second.Part = 1
	brief := newWorld(t, first, second).brief(event.Task{Subject: "clean fails to check a value", Description: "See shop/forms.py:125"})
	same(t, "the first place", describePlaces(brief.Places[:1]), "shop/forms.py:125-126 .clean")
}

func TestAResultSaysThatItsTaskWasReopened(t *testing.T) {
	const remark = "(from before the task was reopened"
	task := event.Task{Subject: "Export the walrus ledger monthly"}
	w := newWorld(t, event.Task{ID: "t", Subject: "Export the walrus ledger", Description: "As CSV."}, event.Result{TaskID: "t", Output: "It is written."})
	lacks(t, w.brief(task).Context, remark)
	w.add(own, event.Task{ID: "t", Attempt: 2, Subject: "Export the walrus ledger", Description: "As Parquet."})
	holds(t, w.brief(task).Context, remark, "It is written.")
	context := w.add(own, event.Result{TaskID: "t", Output: "It is rewritten."}).brief(task).Context
	holds(t, context, "It is rewritten.")
	lacks(t, context, remark)
}
