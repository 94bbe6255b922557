package enrich

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	maxSegments = 1000
	// maxMisses ends the walk down the ranking: after so many segments in a row that hold too few keywords,
	// those that rank lower will not hold more.
	maxMisses = 100
)

// addSegments restores the pruned turns that the task comes back to.
func (d *draft) addSegments(ctx context.Context, sources []*source) error {
	own := sources[0].searcher
	query := d.options.bound(search.Query{Subject: strings.Join(d.keywords, " "), Limit: maxSegments, Deliberate: true, AsOf: d.query.AsOf})
	query.Kinds = []string{event.KindSegment}
	query.PathPrefix = ""
	query.Segments = d.options.restore
	if query.Segments != nil {
		query.Limit = len(query.Segments)
	}
	query.Signals = d.options.explain
	// Naming the task keeps its own words out of the index's statistics.
	query.Exclude = append(query.Exclude, event.Key{Kind: event.KindTask, ID: d.task.ID})
	query.WhyNot = d.options.whyNot
	found, err := own.Search(ctx, query)
	passOver := func(match search.Match, reason string) { d.passOver(origin{match.Key, sources[0]}, reason) }
	for _, match := range found.Asked {
		if match.Kind == event.KindSegment {
			passOver(match, cmp.Or(match.Reason, reasonFewWords))
		}
	}
	if err != nil || len(found.Ranked) == 0 {
		return err
	}
	d.degradeBy(found.Warnings)
	wanted := cuesOf(d.keywords)
	if len(wanted) == 0 {
		return nil
	}

	held := texts{pending: d.heldTexts()}
	budget := d.budgetUnder(d.words.Restored)
	misses := 0
	for i, match := range found.Ranked {
		segment, err := readSegment(ctx, own, match, d.budget)
		if errors.Is(err, search.ErrNotFound) {
			continue
		} else if err != nil {
			return err
		}
		if len(segment.Messages) == 0 && segment.Content != "" {
			segment.Messages = []event.Message{{Content: segment.Content}}
		}
		said := spoken(segment.Knowledge)
		matched := wanted.heldBy(said)
		if n := len(matched); n < 2 && 2*n < len(wanted) {
			if misses++; misses == maxMisses {
				break
			}
			continue
		}
		misses = 0
		passOver(match, reasonInContext) // as itself, or as what it repeats
		words := fingerprintOf(said)
		if held.hold(words) || held.hold(fingerprintOf(d.transcript(segment.Summary, segment.Messages, nil))) {
			continue
		}
		e, ok := d.fitSegment(budget-paragraphCost, match, segment.Knowledge, wanted)
		if !ok {
			for _, unreached := range found.Ranked[i:] {
				passOver(unreached, reasonBudget)
			}
			break
		}
		e.hit.Seq = segment.Seq
		if d.options.explain {
			e.hit.Matched, e.hit.Signals = matched, match.Signals
		}
		held.add(words)
		budget -= costOf(e.block) + paragraphCost
		d.segments = append(d.segments, e)
		d.budget = budget
	}
	return nil
}

// wholeSegmentsFrom is the budget from which even a long segment is read whole, as it may fit.
const wholeSegmentsFrom = 16_000 * perToken

func readSegment(ctx context.Context, own search.Searcher, match search.Match, budget cost) (event.Document, error) {
	if budget < wholeSegmentsFrom {
		return own.Stretches(ctx, match)
	}
	return own.Get(ctx, match.Key)
}

// spoken is the text that the rule for restoring looks at.
func spoken(segment event.Knowledge) string {
	parts := []string{segment.Summary}
	for _, message := range segment.Messages {
		parts = append(parts, message.Content)
	}
	return strings.Join(parts, "\n")
}

// fitSegment renders a segment whole, or else its summary and those messages that hold the most keywords.
func (d *draft) fitSegment(budget cost, match search.Match, segment event.Knowledge, wanted cues) (entry, bool) {
	hit := event.Hit{
		ID: scrub.Secrets(match.ID), Kind: event.KindSegment, Score: match.Score, Via: match.Via, Time: segment.Time,
		Title: name(cmp.Or(segment.Title, segment.Summary, match.ID)),
	}
	top := heading(event.KindSegment, name(cmp.Or(segment.Title, match.ID)), "") + details(d.words, segment.Time, nil)
	render := func(summary string, messages []event.Message, omitted []bool) entry {
		text := d.transcript(summary, messages, omitted)
		section := event.Section{Type: "segment", ID: hit.ID, Text: text, Truncated: omitted != nil}
		for i, message := range messages {
			if omitted == nil || !omitted[i] {
				section.Messages = append(section.Messages, message)
			}
		}
		return entry{block: top + quote(text), section: section, hit: hit}
	}
	if whole := render(segment.Summary, segment.Messages, nil); costOf(whole.block) <= budget && !slices.Contains(segment.Messages, event.Message{}) {
		return whole, true
	}

	relevant := wanted.rank(segment.Messages)
	// One byte more than there is, as even all the relevant messages are a cut.
	return fit(budget, len(spoken(segment))+1, func(keepBytes int) entry {
		summary := segment.Summary
		if limit := keepBytes / min(len(relevant)+1, 2); len(summary) > limit {
			summary = head(summary, limit) + " " + d.words.Cut
		}
		messages, omitted := d.pickMessages(segment.Messages, relevant, keepBytes-len(summary))
		return render(summary, messages, omitted)
	})
}

// pickMessages keeps the relevant messages that fit in keepBytes. If none does, it cuts the best.
func (d *draft) pickMessages(messages []event.Message, relevant []relevantMessage, keepBytes int) (_ []event.Message, omitted []bool) {
	omitted = slices.Repeat([]bool{true}, len(messages))
	for _, r := range relevant {
		if size := len(messages[r.index].Content); size <= keepBytes {
			omitted[r.index] = false
			keepBytes -= size
		}
	}
	if len(relevant) > 0 && omitted[relevant[0].index] && keepBytes >= minCutBytes {
		best := relevant[0]
		messages = slices.Clone(messages)
		omitted[best.index] = false
		messages[best.index].Content = around(messages[best.index].Content, best.keywords, keepBytes, d.words.Cut)
	}
	return messages, omitted
}

// transcript writes out a segment, with a mark for each run of omitted messages.
func (d *draft) transcript(summary string, messages []event.Message, omitted []bool) string {
	var lines []string
	if summary != "" {
		lines = append(lines, d.words.Summary+": "+summary)
	}
	for i, message := range messages {
		if omitted == nil || !omitted[i] {
			lines = append(lines, lists.JoinNonEmpty(": ", name(message.Role), message.Content))
		} else if i == 0 || !omitted[i-1] {
			lines = append(lines, d.words.Cut)
		}
	}
	return strings.Join(lines, "\n")
}

const minCueRunes = 3

// cue is a keyword that can bring a segment back, with its terms, so that "servers" holds "server".
type cue struct {
	keyword string
	terms   []string
}

type cues []cue

func cuesOf(keywords []string) cues {
	var all cues
	for _, keyword := range keywords {
		if utf8.RuneCountInString(keyword) >= minCueRunes {
			all = append(all, cue{keyword, wordTerms(keyword)})
		}
	}
	return all
}

// wordTerms leaves out a word's letter n-grams, the first of which starts with ^. Whether a text has them depends
// on its language, and they would let a word be held by pieces of others.
func wordTerms(word string) []string {
	terms := analysis.Terms(word)
	if grams := slices.IndexFunc(terms, func(term string) bool { return strings.HasPrefix(term, "^") }); grams > 0 {
		return terms[:grams]
	}
	return terms
}

// heldBy lists the keywords that a text holds.
func (c cues) heldBy(text string) []string {
	terms := map[string]bool{}
	for _, term := range analysis.Terms(text) {
		terms[term] = true
	}
	var keywords []string
	for _, cue := range c {
		present := 0
		for _, term := range cue.terms {
			if terms[term] {
				present++
			}
		}
		// Where particles join a word, or nothing divides words, a keyword is a phrase that seldom recurs whole.
		first, _ := utf8.DecodeRuneInString(cue.keyword)
		if present > 0 && (present == len(cue.terms) || analysis.RunsTogether(first) && 2*present >= len(cue.terms)) {
			keywords = append(keywords, cue.keyword)
		}
	}
	return keywords
}

type relevantMessage struct {
	index    int
	keywords []string
}

// rank lists the messages that hold a keyword, those with the most first.
func (c cues) rank(messages []event.Message) []relevantMessage {
	var relevant []relevantMessage
	for i, message := range messages {
		if keywords := c.heldBy(message.Content); len(keywords) > 0 {
			relevant = append(relevant, relevantMessage{i, keywords})
		}
	}
	slices.SortStableFunc(relevant, func(a, b relevantMessage) int { return len(b.keywords) - len(a.keywords) })
	return relevant
}
