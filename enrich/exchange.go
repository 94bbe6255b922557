package enrich

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// maxExchangeBytes bounds the turns that a sure hit brings. A less likely one brings fewer.
	maxExchangeBytes = 4000
	// A model's or a tool's turn is taken as if it were this many times as far away, as people settle the rules.
	machineDistance = 4
)

// addExchanges spends what is left of the budget on the turns around each hit in a conversation, the best hit first.
// A later hit that one exchange shows keeps its place in the list, and has no block of its own.
func (d *draft) addExchanges(ctx context.Context, s *selection) error {
	shown := map[origin]bool{}
	for i, f := range s.findings {
		if f.Kind != event.KindMessage || shown[origin{f.Key, f.from}] {
			continue
		}
		turns, err := read(ctx, f.from, func(ctx context.Context) ([]search.Turn, error) {
			return f.from.searcher.Exchange(ctx, s.query, f.Match)
		})
		if err != nil {
			if err = fatal(err, f.from); err != nil {
				return err
			}
			continue
		}
		x := newExchange(s, i, turns, shown)
		x.choose(min(s.left, cost(maxExchangeBytes*min(2*f.Score, 1))))
		x.show(d)
	}
	return nil
}

// exchange is the turns around one hit.
type exchange struct {
	*selection
	// hit is the place of the hit among the findings, and at that of its turn.
	hit, at int
	turns   []exchangeTurn
	// taken holds the turns that the brief shows so far.
	taken map[origin]bool
}

type exchangeTurn struct {
	search.Turn
	origin origin
	// finding is its place among the findings, or -1.
	finding int
	chosen  bool
}

func newExchange(s *selection, hit int, turns []search.Turn, taken map[origin]bool) *exchange {
	x := &exchange{selection: s, hit: hit, taken: taken}
	for i, turn := range turns {
		t := exchangeTurn{Turn: turn, origin: origin{event.Key{Kind: event.KindMessage, ID: turn.ID}, s.findings[hit].from}}
		t.finding = slices.IndexFunc(s.findings, func(f finding) bool { return origin{f.Key, f.from} == t.origin })
		if t.finding >= 0 {
			t.Text = s.entries[t.finding].section.Text
		}
		t.chosen = t.finding == hit
		if t.chosen {
			x.at = i
			taken[t.origin] = true
		}
		x.turns = append(x.turns, t)
	}
	return x
}

// choose takes the nearest turns that fit in a budget. Other hits have paid for their text already.
func (x *exchange) choose(budget cost) {
	distance := func(i int) int {
		if x.turns[i].Generated && i != x.at+1 {
			return machineDistance * max(i-x.at, x.at-i)
		}
		return max(i-x.at, x.at-i)
	}
	order := make([]int, len(x.turns))
	for i := range order {
		order[i] = len(order) - 1 - i // of two as near, the later one says what came of it
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(distance(a), distance(b)) })
	for _, i := range order {
		t := &x.turns[i]
		if x.taken[t.origin] || t.Text == "" {
			continue
		}
		if t.finding < 0 {
			// Each line is quoted, and may be followed by the mark for a gap.
			need := costOf(quote(lists.JoinNonEmpty(": ", label(t.Role), t.Text))) + costOf("\n\n> "+x.words.Cut)
			if need > budget || x.held.hold(fingerprintOf(t.Text)) {
				continue
			}
			budget -= need
		}
		t.chosen = true
	}
}

// show puts the chosen turns in the hit's block, if there are any and they fit.
func (x *exchange) show(d *draft) {
	f, before := x.findings[x.hit], x.entries[x.hit]
	var (
		lines    []string
		messages []event.Message
		merged   []int
	)
	hit := before.hit
	freed := costOf(before.block)
	last := -1
	for i, t := range x.turns {
		if !t.chosen {
			continue
		}
		if last >= 0 && i > last+1 {
			lines = append(lines, x.words.Cut)
		}
		lines = append(lines, lists.JoinNonEmpty(": ", label(t.Role), t.Text))
		last = i
		messages = append(messages, event.Message{Role: t.Role, Content: t.Text})
		if i != x.at {
			hit.Turns = append(hit.Turns, scrub.Secrets(t.ID))
		}
		if i != x.at && t.finding >= 0 {
			merged = append(merged, t.finding)
			freed += costOf(x.entries[t.finding].block) + separatorCost
		}
	}
	f.excerpt.Role = ""
	f.excerpt.Text = strings.Join(lines, "\n")
	e := renderHit(d.words, f, hit, len(f.excerpt.Text))
	if len(hit.Turns) == 0 || costOf(e.block) > x.left+freed {
		return
	}
	e.section.Messages = messages
	x.entries[x.hit] = e
	x.left += freed - costOf(e.block)
	for _, i := range merged {
		x.entries[i].block = ""
	}
	for _, t := range x.turns {
		x.taken[t.origin] = x.taken[t.origin] || t.chosen
	}
}
