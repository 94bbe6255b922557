package rank

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/internal/text/filekind"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// maxLinks bounds the documents that come with one hit for naming it, and maxLinkReads those whose text is checked.
	maxLinks     = 2
	maxLinkReads = 8
	// More notes with nearly the same words than this are written from a template, and are not each other's corrections.
	maxLookalikes = 3
)

// Later returns the later documents that name a match's, and then the later notes that may reword it. Either may say that
// it no longer holds.
func Later(view store.View, query search.Query, match search.Match, ordinal uint32) (later []Hit, err error) {
	record := view.Record(ordinal)
	d := record.Document()
	if d.Kind == event.KindMessage || record.Field() != store.Prose {
		return nil, nil
	}
	bounds := NewBounds(view, query)
	follows := func(ordinal uint32) bool {
		other := view.Record(ordinal)
		isLater := store.NewestFirst(other.Document(), d) < 0
		if other.Role() != 0 && record.Role() != 0 { // a file's time is that of its last edit, and decisions are numbered
			isLater = compareNumbered(other.Document().ID, d.ID) > 0
		}
		kind := other.Document().Kind
		return isLater && other.Document().ID != d.ID && (store.IsNote(kind) || kind == event.KindResult) && bounds.Shows(other.Document())
	}
	for _, name := range namesOf(record) {
		if len(later) == 0 {
			if later, err = naming(view, name, match, follows); err != nil {
				return nil, err
			}
		}
	}
	for _, ordinal := range view.Lookalikes(record, maxLookalikes) {
		if follows(ordinal) {
			later = append(later, Hit{Ordinal: ordinal, Score: match.Score, Via: "link", Rewords: true, Words: match.Words})
		}
	}
	return later, nil
}

func compareNumbered(a, b string) int {
	return cmp.Or(cmp.Compare(filekind.DecisionNumber(a), filekind.DecisionNumber(b)), cmp.Compare(a, b))
}

// namesOf returns what people call a document: its id, or a decision's file name and number.
func namesOf(record *store.Record) []string {
	d := record.Document()
	if record.Role() == 0 {
		return []string{d.ID}
	}
	names := []string{path.Base(d.ID), strings.TrimSuffix(path.Base(d.ID), path.Ext(d.ID))}
	if number := filekind.DecisionNumber(d.ID); number > 0 {
		names = append(names, fmt.Sprintf("adr-%04d", number), fmt.Sprintf("adr-%03d", number), fmt.Sprintf("adr-%d", number))
	}
	return names
}

var analyzers = sync.Pool{New: func() any { return new(analysis.Analyzer) }}

// naming returns the passages that spell a name, of notes before results, and then the newest first.
func naming(view store.View, name string, match search.Match, follows func(uint32) bool) (links []Hit, err error) {
	analyzer := analyzers.Get().(*analysis.Analyzer)
	term, distinct := analyzer.IDTerm(name)
	analyzers.Put(analyzer)
	if !distinct {
		return nil, nil
	}
	postings, err := view.Postings(store.Prose, term)
	// An id without a digit, such as "rate-limit", is an everyday word once many texts have it.
	if err != nil || postings.Len() > maxLinkReads && !strings.ContainsAny(name, "0123456789") {
		return nil, err
	}
	var holders []uint32
	for p := range postings.All() {
		if follows(p.Ordinal()) {
			holders = append(holders, p.Ordinal())
		}
	}
	slices.SortStableFunc(holders, func(a, b uint32) int {
		x, y := view.Record(a).Document(), view.Record(b).Document()
		if store.IsNote(x.Kind) == store.IsNote(y.Kind) {
			return store.NewestFirst(x, y)
		} else if store.IsNote(x.Kind) {
			return -1
		}
		return 1
	})
	holders = slices.CompactFunc(holders, func(a, b uint32) bool { return view.Record(a).Document() == view.Record(b).Document() })
	for _, ordinal := range holders[:min(len(holders), maxLinkReads)] {
		p, err := view.Passage(ordinal)
		if err != nil {
			return nil, err
		}
		if analysis.Names(p.Title+"\n"+p.Definition.Text+"\n"+p.Text.Text, name) {
			links = append(links, Hit{Ordinal: ordinal, Score: match.Score, Via: "link", Words: withHeaviest(match.Words, term, name), Held: search.WordBit(0)})
		}
		if len(links) == maxLinks {
			break
		}
	}
	return links, nil
}

// withHeaviest puts a word before some others, which it outweighs together.
func withHeaviest(words []search.Word, term analysis.Term, text string) []search.Word {
	first := search.Word{Text: text, Term: term, Weight: 1}
	for _, word := range words {
		first.Weight += word.Weight
	}
	return slices.Concat([]search.Word{first}, words)
}
