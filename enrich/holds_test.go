package enrich_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	cacheTask = "Cache the board state in the browser"
	oldRule   = "The board state is cached in the browser, in localStorage."
	newRule   = "Clients keep nothing, and always ask the server."
	longRule  = "After the review we agreed that each package of the monorepo installs its dependencies with %s, also on the build machines."
)

var today = time.Date(2026, 7, 9, 12, 0, 0, 0, time.UTC)

func overruling(id, content string, ids ...string) event.Knowledge {
	k := event.Knowledge{ID: id, Content: content}
	for _, id := range ids {
		k.Supersedes = append(k.Supersedes, event.Key{ID: id})
	}
	return k
}

// outline lists a brief's pinned documents, its hits, and with explain what it left out.
func outline(brief event.Brief) string {
	var words []string
	for _, hit := range slices.Concat(brief.Pinned, brief.Hits) {
		word := hit.ID
		if hit.Via != "keyword" {
			word += ":" + hit.Via
		}
		if len(hit.Supersedes) > 0 {
			word += ">" + strings.Join(hit.Supersedes, ",")
		}
		words = append(words, word)
	}
	for _, miss := range brief.Dropped {
		words = append(words, "-"+miss.ID+":"+miss.Reason)
	}
	return strings.Join(words, " ")
}

func TestWhatStillHolds(t *testing.T) {
	type inputs = []event.Input
	old, successor := note("adr-7", oldRule), overruling("adr-19", newRule, "adr-7")
	versions, services := inputs{note("other", "The browser cache of the board is cleared at logout.")}, inputs{}
	for i := range 100 {
		versions = append(versions, overruling(fmt.Sprint("v", i+1), fmt.Sprint(cacheTask, " for ", i, " hours."), fmt.Sprint("v", i)))
		services = append(services, note(fmt.Sprint("s", i), fmt.Sprintf(longRule, fmt.Sprint("tool", i))))
	}
	explain := event.Options{Explain: new(true)}

	for name, c := range map[string]struct {
		stored  inputs
		subject string
		options event.Options
		want    string
	}{
		"superseded":                  {stored: inputs{old, successor}, options: explain, want: "adr-19>adr-7 -adr-7:superseded"},
		"a forward reference":         {stored: inputs{successor, old}, want: "adr-19>adr-7"},
		"a chain":                     {stored: inputs{old, successor, overruling("adr-30", "Use a service worker.", "adr-19")}, want: "adr-30>adr-7,adr-19"},
		"a cycle":                     {stored: inputs{overruling("adr-7", oldRule, "adr-19"), successor}, want: "adr-19>adr-7"},
		"itself":                      {stored: inputs{overruling("adr-7", oldRule, "adr-7")}, want: "adr-7"},
		"another kind":                {stored: inputs{old, event.Knowledge{ID: "x", Content: newRule, Supersedes: []event.Key{{Kind: "result", ID: "adr-7"}}}}, want: "adr-7"},
		"by a result":                 {stored: inputs{old, event.Result{TaskID: "t", Output: newRule, Supersedes: successor.Supersedes}}, want: "t>adr-7"},
		"the successor is forgotten":  {stored: inputs{old, successor, event.Forget{ID: "adr-19"}}, want: "adr-7"},
		"the successor takes it back": {stored: inputs{old, successor, note("adr-19", newRule)}, want: "adr-7"},
		"the agent holds the old":     {stored: inputs{old, successor}, options: event.Options{Exclude: []event.Key{{ID: "adr-7"}}}, want: "adr-19>adr-7"},
		"the agent holds the new":     {stored: inputs{old, successor}, options: event.Options{Exclude: []event.Key{{ID: "adr-19"}}}},
		"the old one is named":        {stored: inputs{old, successor}, subject: "Review adr-7", want: "adr-19:exact>adr-7"},
		"versions take one place":     {stored: versions, options: event.Options{MinScore: new(0.0)}, want: "v100>v99 other"},

		"a link":               {stored: inputs{old, note("adr-19", newRule+" This reverses ADR-7.")}, options: event.Options{MaxResults: new(1)}, want: "adr-7 adr-19:link"},
		"a link to a link":     {stored: inputs{old, note("adr-19", "Reverses adr-7."), note("adr-30", "Restores what adr-19 ended.")}, want: "adr-7 adr-19:link adr-30:link"},
		"an earlier mention":   {stored: inputs{note("plan", "Write adr-7 next."), old}, want: "adr-7"},
		"a longer id":          {stored: inputs{old, note("x", "See adr-70 and adr-7.1.")}, want: "adr-7"},
		"a word for an id":     {stored: inputs{note("test", oldRule), note("x", "Run the test first.")}, want: "test"},
		"a digit for an id":    {stored: inputs{note("1", oldRule), note("x", "Step 1 is done.")}, want: "1"},
		"a number":             {stored: inputs{note("500", oldRule), note("x", "It answers 500."), note("y", "Reverts #500.")}, want: "500 y:link"},
		"a correction":         {stored: inputs{note("a", fmt.Sprintf(longRule, "npm")), note("b", fmt.Sprintf(longRule, "bun"))}, subject: "npm", want: "a b:link"},
		"nor is a form":        {stored: inputs{note("a", fmt.Sprintf(longRule, "npm, lock file frozen")), note("b", fmt.Sprintf(longRule, "whatever its owner likes best"))}, subject: "npm", want: "a"},
		"a template is none":   {stored: services, subject: "tool3", want: "s3"},
		"the newest copy":      {stored: inputs{event.Knowledge{ID: "a", Title: "Cache", Content: oldRule}, note("b", oldRule)}, options: explain, want: "b -a:duplicate"},
		"a newer part":         {stored: inputs{note("a", "Never cache the board state in the browser."), note("b", "Cache the board state in the browser.")}, want: "b a"},
		"titles name the fact": {stored: inputs{event.Knowledge{ID: "a", Title: "Board", Content: "Cached for an hour."}, event.Knowledge{ID: "b", Title: "Browser", Content: "Cached for an hour."}}, options: event.Options{MinScore: new(0.0)}, want: "b a"},

		"pinned":                 {stored: inputs{event.Knowledge{ID: "p", Content: oldRule, Pinned: true}}, want: "p:pinned"},
		"pinned, without search": {stored: inputs{event.Knowledge{ID: "p", Content: newRule, Pinned: true}}, options: event.Options{Enabled: new(false), Kinds: []string{"code"}, Since: "1h"}, want: "p:pinned"},
		"pinned, but superseded": {stored: inputs{event.Knowledge{ID: "adr-7", Content: "Be brief.", Pinned: true}, successor}},
		"pinned, another team's": {stored: inputs{event.Knowledge{ID: "p", Content: newRule, Pinned: true, Tags: []string{"Ops"}}}, options: event.Options{ExcludeTags: []string{"ops"}}},
		"expired":                {stored: inputs{event.Knowledge{ID: "a", Content: oldRule, Pinned: true, Expires: today.Add(-time.Second)}}, options: explain, want: "-a:expired"},
		"not expired yet":        {stored: inputs{event.Knowledge{ID: "a", Content: oldRule, Expires: today}}, want: "a"},

		"a narrow filter":   {stored: append(inputs{event.Knowledge{ID: "web", Content: "The browser is old.", Tags: []string{"web"}}}, versions[0]), options: event.Options{Tags: []string{"WEB"}, MinScore: new(0.0), Explain: new(true)}, want: "web -other:tags"},
		"a task's tags":     {stored: inputs{event.Task{ID: "t", Subject: "x", Tags: []string{"web", "ui"}}, event.Result{TaskID: "t", Output: oldRule}}, options: event.Options{Tags: []string{"ui"}}, want: "t"},
		"an age":            {stored: inputs{event.Knowledge{ID: "a", Content: oldRule, Time: today.AddDate(0, 0, -31)}}, options: event.Options{Since: "30d", Explain: new(true)}, want: "-a:since"},
		"until a whole day": {stored: inputs{event.Knowledge{ID: "a", Content: oldRule, Time: today}}, options: event.Options{Since: "2026-07-09", Until: "2026-07-09"}, want: "a"},
	} {
		t.Run(name, func(t *testing.T) {
			brief := newWorld(t, c.stored...).brief(event.Task{Subject: cmp.Or(c.subject, cacheTask), AutoSearch: c.options, AsOf: today})
			same(t, "brief", outline(brief), c.want)
			same(t, "warnings", codes(brief.Warnings), "")
		})
	}
}

func TestANarrowFilterFillsTheBrief(t *testing.T) {
	w := newWorld(t)
	for i := range 3000 {
		k := event.Knowledge{ID: fmt.Sprint(i), Content: cacheTask + " " + filler(i, 2)}
		if i < 5 {
			k.Content, k.Tags = "browser "+filler(i, 50), []string{"web"}
		}
		w.add(own, k)
	}
	same(t, "hits", len(w.brief(event.Task{Subject: cacheTask, AutoSearch: event.Options{Tags: []string{"web"}, MinScore: new(0.0)}}).Hits), 5)
}

func TestPinnedDocumentsTakeAQuarter(t *testing.T) {
	pin := func(id, content string) event.Knowledge {
		return event.Knowledge{ID: id, Content: content, Pinned: true}
	}
	w := newWorld(t, pin("short", "Never push to main."), pin("long", filler(1, 2000)), note("adr-7", oldRule), note("mine", "Unpinned here."))
	w.add("shared-a", pin("shared", "Write in English."), pin("mine", "Hidden by the session."))
	brief := w.brief(event.Task{Subject: "Resize the logo", Scopes: []string{"shared-a"}, AutoSearch: event.Options{TokenBudget: new(800)}})
	same(t, "brief", outline(brief), "short:pinned shared:pinned long:pinned")
	same(t, "warnings", codes(brief.Warnings), "over_budget")
	same(t, "within a quarter", brief.Tokens <= 200, true)
	same(t, "first", strings.HasPrefix(w.brief(event.Task{Subject: cacheTask}).Context, "## Pinned Notes"), true)
}

func TestAWeakerHitMakesRoomForAReversal(t *testing.T) {
	w := newWorld(t, note("adr-7", cacheTask), note("weak", "board browser cache "+filler(1, 60)), note("adr-19", newRule+" This reverses adr-7."))
	brief := w.brief(event.Task{Subject: cacheTask, AutoSearch: event.Options{TokenBudget: new(130), MinScore: new(0.0)}})
	same(t, "brief", outline(brief), "adr-7 adr-19:link")
}

// BenchmarkSuperseded briefs tasks among 100,000 notes, of which none or a tenth are superseded.
func BenchmarkSuperseded(b *testing.B) {
	const notes = 100_000
	words := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.1, 20, 50_000)
	text := func(count int) (text string) {
		for range count {
			text += fmt.Sprintf("w%dx ", words.Uint64())
		}
		return text
	}
	plain, superseded := newWorld(b), newWorld(b)
	for i := range notes {
		k := overruling(fmt.Sprint("note-", i), text(40))
		plain.add(own, k)
		if i%10 == 9 {
			k.Supersedes = []event.Key{{ID: fmt.Sprint("note-", i/10*7)}}
		}
		superseded.add(own, k)
	}
	var spent [2]time.Duration
	for i := 0; b.Loop(); i++ {
		task := event.Task{Subject: text(8), Description: text(40), AutoSearch: event.Options{MinScore: new(0.0)}}
		for side, w := range []*world{plain, superseded} {
			w.brief(task) // which reads the postings from disk
			started := time.Now()
			w.brief(task)
			spent[side] += time.Since(started)
		}
	}
	b.ReportMetric(float64(spent[1])/float64(spent[0]), "superseded/plain")
}

// BenchmarkChain stores one more version of a rule that has 10,000, and briefs a task on it. In the plain session, no version
// supersedes another.
func BenchmarkChain(b *testing.B) {
	plain, chained := newWorld(b), newWorld(b)
	versions := 0
	add := func() {
		k := overruling(fmt.Sprint("v", versions+1), fmt.Sprint(cacheTask, " for ", versions, " hours."))
		plain.add(own, k)
		k.Supersedes = []event.Key{{ID: fmt.Sprint("v", versions)}}
		chained.add(own, k)
		versions++
	}
	for range 10_000 {
		add()
	}
	var spent [2]time.Duration
	for b.Loop() {
		add()
		for side, w := range []*world{plain, chained} {
			started := time.Now()
			w.brief(event.Task{Subject: cacheTask})
			spent[side] += time.Since(started)
		}
	}
	b.ReportMetric(float64(spent[1])/float64(spent[0]), "chained/plain")
	b.ReportMetric(spent[1].Seconds()*1000/float64(b.N), "ms/brief")
}
