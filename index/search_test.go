package index

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestQueryBounds(t *testing.T) {
	s := newSession(t,
		event.Knowledge{ID: "old", Kind: event.KindSegment, Messages: []event.Message{{Role: "user", Content: "glacier"}}},
		event.Knowledge{ID: "web/map.ts", Kind: event.KindCode, Content: "glacier"},
		event.Knowledge{ID: "x", Kind: event.KindContext, Content: "glacier"},
		event.Knowledge{ID: "x", Tags: []string{"glacier"}},
	)
	for name, c := range map[string]struct {
		query search.Query
		want  string
	}{
		"default":            {search.Query{}, "web/map.ts x x"},
		"segments":           {search.Query{Kinds: []string{event.KindSegment}}, "old"},
		"path prefix":        {search.Query{PathPrefix: "web/"}, "web/map.ts"},
		"exclude one kind":   {search.Query{Exclude: []event.Key{{Kind: event.KindContext, ID: "x"}}}, "web/map.ts x"},
		"exclude every kind": {search.Query{Exclude: []event.Key{{ID: "x"}}}, "web/map.ts"},
		"min score":          {search.Query{MinScore: 1}, ""},
	} {
		c.query.Subject = "glacier"
		if got := strings.Join(slices.Sorted(slices.Values(idsOf(s.search(c.query).Ranked))), " "); got != c.want {
			t.Errorf("%s: found %q, want %q", name, got, c.want)
		}
	}
	s.finds("the of and")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.Search(ctx, search.Query{Subject: "glacier", Limit: 1}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled search gives %v", err)
	}
}

func TestATaskDoesNotMoveItsOwnScores(t *testing.T) {
	s := newSession(t, note("a", "sharding the ledger by tenant"), note("b", "tenant onboarding"))
	query := search.Query{Subject: "Reshard the ledger of one tenant", Exclude: []event.Key{{ID: "me"}}}
	before := s.search(query).Ranked[0].Score
	s.apply(event.Task{ID: "me", Subject: query.Subject})
	equal(t, s.search(query).Ranked[0].Score, before)
}

func TestASessionAllOnTheTopicIsNotSilent(t *testing.T) {
	for _, size := range []int{1, 3, 20, 300} {
		s := newSession(t)
		for i := range size {
			s.apply(note(fmt.Sprint(i), fmt.Sprintf("Kafka consumer lag was seen on broker %d", i)))
		}
		found := s.search(search.Query{Subject: "Diagnose Kafka consumer lag", MinScore: defaultMinScore})
		equal(t, len(found.Ranked), min(size, 10))
	}
}

func TestTheNewerOfTwoNearEqualsWins(t *testing.T) {
	first, correction := note("first", "The staging proxy listens on 8080"), note("correction", "The staging proxy now listens on 9090 instead")
	newSession(t, first, correction).finds("staging proxy", "correction", "first")

	first.Time, correction.Time = epoch, epoch.AddDate(0, 1, 0)
	newSession(t, correction, first).finds("staging proxy", "correction", "first")
}

func TestDatesFavourDocumentsOfThatTime(t *testing.T) {
	s := newSession(t)
	for _, month := range []time.Month{time.March, time.June, time.October} {
		s.apply(event.Knowledge{ID: month.String(), Content: "outage report 장애 故障", Time: time.Date(2025, month, 14, 12, 0, 0, 0, time.UTC)})
	}
	for subject, want := range map[string]string{
		"outage on 14 March 2025":          "March",
		"outage of March 14th, 2025":       "March",
		"outage in June":                   "June",
		"outage 2025-06-13":                "June",
		"outage vom 14.03.2025":            "March",
		"2025년 3월 장애":                      "March",
		"6月14日的故障":                         "June",
		"outage on 14 March 2019":          "October",
		"we may march on with that outage": "October",
	} {
		if got := s.search(search.Query{Subject: subject}).Ranked[0].ID; got != want {
			t.Errorf("%q finds %s first, want %s", subject, got, want)
		}
	}
}

func TestATurnGainsFromItsOwnThread(t *testing.T) {
	turn := func(id, thread, content string) event.Knowledge {
		return event.Knowledge{Kind: event.KindMessage, ID: id, Thread: thread, Content: content}
	}
	s := newSession(t, turn("question", "a", "Which broker did we pick?"), turn("aside", "b", "Lunch at noon"), turn("answer", "a", "Pulsar"))
	s.finds("broker", "question", "answer")

	s.apply(turn("later", "a", "Thanks"), turn("question", "a", "Which broker did we choose?"))
	s.finds("broker", "question", "answer")
}

func TestExcerptIsTheBestWindow(t *testing.T) {
	for name, c := range map[string]struct{ filler, needle, subject string }{
		"a log":       {"worker heartbeat ok\n", "worker lost its lease on shard nine\n", "worker lost lease"},
		"prose":       {"Nothing of note happened that day. ", "Then the turbine stalled. ", "stalled turbine"},
		"Chinese":     {"今天一切正常", "数据库连接超时", "数据库连接超时"},
		"no boundary": {"é", " turbine ", "turbine"},
	} {
		for _, before := range []int{0, 700, 4000} {
			s := newSession(t, event.Knowledge{ID: "x", Title: "Diary", Content: strings.Repeat(c.filler, before) + c.needle + strings.Repeat(c.filler, 4000-before)})
			found := s.search(search.Query{Subject: c.subject, MinScore: defaultMinScore}).Ranked
			if len(found) != 1 {
				t.Fatalf("%s after %d: found %d", name, before, len(found))
			}
			e := s.excerpt(found[0])
			if !strings.Contains(e.Text, strings.TrimSpace(c.needle)) || !utf8.ValidString(e.Text) ||
				len(e.Text) > defaultExcerptBytes*11/10 || !e.Truncated || e.Title != "Diary" {
				t.Errorf("%s after %d: %+v", name, before, e)
			}
		}
	}
}

func TestExcerptOfAShortDocument(t *testing.T) {
	s := newSession(t, event.Result{TaskID: "t", Subject: "Tune the turbine", Status: "timeout", Error: "The blades stalled.\n"})
	match := s.search(search.Query{Subject: "Fix stalling Turbines"}).Ranked[0]
	e := s.excerpt(match)
	equal(t, fmt.Sprint(e), fmt.Sprint(search.Excerpt{
		Title: "Tune the turbine", Text: "The blades stalled.", Time: positionOf(1).Time, Seq: 1, Failed: true, Status: "timeout", Matched: e.Matched,
	}))
	equal(t, fmt.Sprint(slices.Sorted(slices.Values(e.Matched))), "[stalling turbines]")

	s.apply(event.Forget{ID: "t"})
	if _, err := s.Excerpt(t.Context(), match); !errors.Is(err, search.ErrNotFound) {
		t.Errorf("the excerpt of a forgotten document gives %v", err)
	}
}

func describe(matches []search.Match) string {
	var text strings.Builder
	for _, m := range matches {
		fmt.Fprintf(&text, "%s/%s %x %v\n", m.Kind, m.ID, m.Score, m.Finished)
	}
	return text.String()
}

func FuzzSearch(f *testing.F) {
	f.Add("in May 2025 \xff", strings.Repeat("한글 at a.b(C:1)\n", 300), "ｻｰﾊﾞｰ 1.2.2025")
	f.Add("", strings.Repeat("é", 2000)+" 字"+strings.Repeat("\u0301", 900), "字")
	s := newSession(f)
	f.Fuzz(func(t *testing.T, title, content, subject string) {
		s := session{Index: s.Index, t: t, log: s.log}
		s.apply(event.Knowledge{ID: "x", Title: title, Content: content})
		found := s.search(search.Query{Subject: subject + " " + title, Body: content, Recent: []string{content}, ExactLimit: 3})
		for _, match := range append(found.Ranked, found.Exact...) {
			if e := s.excerpt(match); !(match.Score >= 0 && match.Score <= 1) || !utf8.ValidString(e.Text) {
				t.Errorf("score %v, excerpt %q", match.Score, e.Text)
			}
		}
	})
}

func TestADumpOfIdentifiersIsFoundByWholeOnes(t *testing.T) {
	var dump strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&dump, "lease_table%d ", i)
	}
	s := newSession(t, note("dump", "walrus_count "+dump.String()+"pelican_count "+dump.String()))
	s.finds("walrus", "dump")
	s.finds("pelican")
	s.finds("pelican_count", "dump")
}

func TestEveryReaderSeesTheMarksOfALaterPart(t *testing.T) {
	expires := epoch.AddDate(1, 0, 0)
	first := event.Knowledge{Kind: event.KindLearning, ID: "a", Part: 1, Content: strings.Repeat("walrus ", 400), Tags: []string{"Web"}}
	second := first
	second.Part, second.Tags, second.Pinned, second.Expires = 2, []string{"Ops"}, true, expires
	s := newSession(t, first, second)

	want := fmt.Sprint([]string{"Web", "Ops"}, true, expires)
	whole := s.get(event.KindLearning, "a")
	equal(t, fmt.Sprint(whole.Tags, whole.Pinned, whole.Expires), want)
	details, err := s.Details(event.Key{Kind: event.KindLearning, ID: "a"})
	must(t, err)
	equal(t, fmt.Sprint(details.Tags, details.Pinned, details.Expires), want)

	for asOf, count := range map[time.Time]int{expires: 1, expires.Add(1): 0} {
		query := search.Query{Subject: "walrus", Tags: []string{"OPS"}, AsOf: asOf, Limit: 5}
		pinned, err := s.Pinned(t.Context(), query)
		must(t, err)
		ids, err := s.List(t.Context(), event.KindLearning, asOf)
		must(t, err)
		equal(t, [3]int{len(s.search(query).Ranked), len(pinned), len(ids)}, [3]int{count, count, count})
	}
}
