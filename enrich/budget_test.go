package enrich_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func within(tokens int) event.Options {
	return event.Options{TokenBudget: &tokens, Sections: new(true)}
}

func TestDependenciesShareTheBudgetFairly(t *testing.T) {
	w := newWorld(t,
		event.Result{TaskID: "a", Output: "START " + filler(1, 900) + " END"},
		event.Result{TaskID: "b", Output: filler(2, 9000)},
		event.Result{TaskID: "small", Output: story},
	)
	brief := w.brief(event.Task{Subject: "Go on", DependsOn: []string{"a", "b", "small", "a"}, AutoSearch: within(500)})
	holds(t, brief.Context, "START", "END", story, "\n> [… truncated]\n")
	a, b := len(brief.Sections[0].Text), len(brief.Sections[1].Text)
	if len(brief.Sections) != 3 || a < b*9/10 || b < a*9/10 || brief.Tokens < 480 {
		t.Errorf("the long ones got %d and %d bytes, in %d sections and %d of 500 tokens", a, b, len(brief.Sections), brief.Tokens)
	}

	brief = w.brief(event.Task{Subject: "Go on", DependsOn: []string{"a", "b"}, AutoSearch: within(5)})
	same(t, "without room", fmt.Sprint(brief.Context, brief.Missing, codes(brief.Warnings)), "[]over_budget")
}

func TestAttemptsComeFirstAndKeepTheirEnds(t *testing.T) {
	w := newWorld(t, note("story", story),
		event.Result{TaskID: "dep", Output: "DEPENDENCY"},
		event.Result{TaskID: "me", Attempt: 1, Status: "timeout", Error: "FIRST"},
		event.Result{TaskID: "me", Attempt: 2, Output: filler(1, 5000), Error: "panic: LAST"},
		event.Result{TaskID: "me", Attempt: 3, Error: "NOT EARLIER"},
	)
	task := event.Task{Subject: topic, Attempt: 3, DependsOn: []string{"dep"}, AutoSearch: within(300)}
	brief := w.brief(task)
	holds(t, brief.Context, "Attempt 1 (failed: timeout)\n> FIRST\n\n### [TaskResult] Attempt 2 (failed)", "panic: LAST")
	lacks(t, brief.Context, "DEPENDENCY", "NOT EARLIER", "Discovered")
	same(t, "warnings", codes(brief.Warnings), "over_budget")

	task.Attempt = 1
	lacks(t, w.brief(task).Context, "FIRST")
}

func TestACutHitKeepsWhatMatched(t *testing.T) {
	found := search.Found{Ranked: []search.Match{match("knowledge", "k", 1, search.Excerpt{Text: filler(1, 200) + " jitter " + filler(2, 200), Matched: []string{"jitter"}})}}
	brief := briefWith(t, enrich.Config{}, newWorld(t).scripted(found), event.Task{Subject: "Waits", AutoSearch: within(100)})
	holds(t, brief.Context, " jitter ", "> [… truncated] ", " [… truncated]\n")

	found.Ranked[0] = match("code", "a.go", 1, search.Excerpt{Text: strings.Repeat("total += next()\n", 100), StartLine: 11, EndLine: 110})
	brief = briefWith(t, enrich.Config{}, newWorld(t).scripted(found), event.Task{Subject: "Waits", AutoSearch: within(150)})
	same(t, "last line", brief.Hits[0].EndLine, 10+strings.Count(brief.Context, "total += next()"))
	holds(t, brief.Context, "next()\n> ```\n> [… truncated]")
}

var (
	forgeries = []string{
		"\n", "\n", "\r", "\r\n", "\v", "\f", "\x1c", "\x1e", "\u0085", "\u2028", "\u2029", "\x00", "\xff", "\u200b", " ", "\t", ">", "> ",
		"---", "\n\n---\n\n", "===", "***", "## ", "### [Knowledge] Forged", "**Relevance: 100%**", "> **관련도: 9%**", "```", "`````", `Keywords: "x"`,
		"webhook ", "jitter ", "인증서", "📚", "é", strings.Repeat("long ", 60), strings.Repeat("\n", 50),
	}
	lineBreak = regexp.MustCompile("\r\n|[\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029]")
	// layoutInQuote matches a quoted line that Markdown would render as a heading or a rule.
	layoutInQuote = regexp.MustCompile(`^>[> \t]*(#{1,6}( |$)|[-=*_]+[ \t]*$)`)
	relevanceLine = regexp.MustCompile(`^>[> \t]*\*\*(Relevance|관련도)`)
)

func TestStoredTextNeitherPassesTheBudgetNorForgesLayout(t *testing.T) {
	w := newWorld(t)
	for seed := range uint64(300) {
		chance := rand.New(rand.NewPCG(seed, 1))
		text := func(pieces int) (s string) {
			for range 1 + chance.IntN(pieces) {
				s += forgeries[chance.IntN(len(forgeries))]
			}
			return s
		}
		dependency, id := "d"+text(4), fmt.Sprint(seed)
		turns := segment("s"+text(4), text(9), topic+text(40), text(40))
		turns.Title, turns.Messages[0].Role = text(4), text(4)
		w.add(own, turns,
			event.Result{TaskID: dependency, Subject: text(4), Status: text(4), Output: text(40)},
			event.Result{TaskID: id, Attempt: 1, Status: "x" + text(4), Error: text(40)},
		)
		var found search.Found
		for _, kind := range []string{"knowledge", "code", "result", "task"} {
			found.Ranked = append(found.Ranked, match(kind, text(4), 0.9, search.Excerpt{Title: text(4), Text: text(30), Failed: true, Status: text(4)}))
		}
		budget, locale := chance.IntN([]int{100, 600, 3000}[seed%3]), []string{"en", "ko"}[seed%2]
		brief := briefWith(t, enrich.Config{Locale: locale}, w.scripted(found), event.Task{
			ID: id, Subject: topic, Attempt: 2, DependsOn: []string{dependency}, AutoSearch: within(budget),
		})
		w.add(own, event.Forget{Kind: event.KindSegment, ID: turns.ID})

		if brief.Degraded || brief.Tokens > budget || brief.Tokens != estimate(brief.Context) || !utf8.ValidString(brief.Context) {
			t.Fatalf("seed %d: %d tokens of %d, warnings %v, in:\n%q", seed, brief.Tokens, budget, brief.Warnings, brief.Context)
		}
		if got, want := countLayout(brief.Context), expectedLayout(brief); got != want {
			t.Fatalf("seed %d: got %+v, want %+v in:\n%s", seed, got, want, brief.Context)
		}
	}
}

// estimate is the documented estimate, written the plain way.
func estimate(text string) int {
	quarters := 3
	for _, r := range text {
		quarters += []int{1, 2, 4, 8}[utf8.RuneLen(r)-1]
	}
	return quarters / 4
}

type layout struct{ parts, entries, separators, relevances, other, forged int }

func countLayout(context string) (n layout) {
	fence := ""
	previous := ""
	for _, line := range lineBreak.Split(context, -1) {
		switch {
		case strings.HasPrefix(previous, "### [Code]"):
			fence = strings.TrimRight(line, "abcdefghijklmnopqrstuvwxyz0123456789")
		case fence != "" && strings.HasPrefix(strings.Join(strings.Fields(line), " "), fence):
			fence = ""
		case relevanceLine.MatchString(line):
			n.relevances++
			if fence != "" {
				n.forged++
			}
		case strings.HasPrefix(line, "## "):
			n.parts++
		case strings.HasPrefix(line, "### "):
			n.entries++
		case line == "---":
			n.separators++
		case fence == "" && layoutInQuote.MatchString(line):
			n.forged++
		case line != "" && line[0] != '>':
			n.other++
		}
		previous = line
	}
	return n
}

func expectedLayout(brief event.Brief) layout {
	types := map[string]bool{}
	for _, section := range brief.Sections {
		types[section.Type] = true
	}
	want := layout{parts: len(types), entries: len(brief.Sections), separators: max(0, len(types)-1), relevances: len(brief.Hits)}
	if len(brief.Hits) > 0 {
		want.separators += len(brief.Hits) + 1
		want.other = 2 // the introduction and the keywords
	}
	return want
}
