package inspector

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// The values of a hit's via that have no score behind them, or not the usual one.
const (
	viaPinned     = "pinned"
	viaDependency = "dependency"
	viaAttempt    = "attempt"
	viaLink       = "link"
	viaExact      = "exact"
	viaSemantic   = "semantic"
)

// signalWords names the ranking's features for a reader. One that is not here is shown by its own name.
var signalWords = map[string]string{
	"match": "match with the task", "likeness": "likeness as a whole", "title": "words in its title", "title_in_ticket": "title, for a long task",
	"length": "its length", "length_for_ticket": "length, for a long task", "project_docs": "being project docs",
	"recency": "how recent it is", "same_batch": "a matching task next to it", "rivals": "how well others match",
	"common_words": "how common the words are", "unknown_words": "words new to the session", "small_talk": "how little the task says",
	"small_session": "size of the session", "subject_among_few": "the subject's words", "ticket_among_few": "task length, in a small session",
	"weight_among_few": "weight of the task's words", "fragments_among_few": "partial words",
	"meaning": "nearness in meaning", "meaning_lead": "meaning, against the nearest", "meaning_around": "meaning of the turns around it",
	"no_words": "having few words in common",
	"place":    "its place among the files", "named_file": "being named by the task", "changed_by_similar": "changed by similar tasks",
	"chunk_for_ticket": "words in one place", "asked_for": "being the sort of file asked for", "test_file": "being a test",
	"exact_term": "an exact term", "newer_version": "being the newer of two alike", "further_chunk": "being a further chunk of its file",
	"upstream": "being further up the graph", "link": "the score of the hit it comes with",
}

type signalRow struct {
	event.Signal
	Words string
}

// Effects lists what made the score, the strongest first. The model's own signal is left to Typical.
func (h hitRow) Effects() (rows []signalRow) {
	for _, signal := range h.Signals[min(h.modelSignals(), len(h.Signals)):] {
		rows = append(rows, signalRow{signal, cmp.Or(signalWords[signal.Name], strings.ReplaceAll(signal.Name, "_", " "))})
	}
	slices.SortStableFunc(rows, func(a, b signalRow) int { return cmp.Compare(math.Abs(b.Effect), math.Abs(a.Effect)) })
	return rows
}

// modelSignals is 1 if the signals start with a model's, and 0 if a rule alone gave the score.
func (h hitRow) modelSignals() int {
	if len(h.Signals) > 0 && signalWords[h.Signals[0].Name] == "" {
		return 1
	}
	return 0
}

// Typical returns the signal of the model, whose effect is the log-odds that the others add to.
func (h hitRow) Typical() *event.Signal {
	if h.modelSignals() == 0 {
		return nil
	}
	return &h.Signals[0]
}

// Summary names the strongest signals for the document, and against it.
func (h hitRow) Summary() string {
	const slight, mostNamed = 0.1, 2
	var raising, lowering, sentences []string
	for _, signal := range h.Effects() {
		if signal.Effect >= slight && len(raising) < mostNamed {
			raising = append(raising, signal.Words)
		} else if signal.Effect <= -slight && len(lowering) < mostNamed {
			lowering = append(lowering, signal.Words)
		}
	}
	if h.Typical() == nil {
		return "Scored by " + h.Effects()[0].Words
	}
	if raising != nil {
		sentences = append(sentences, "Raised by "+strings.Join(raising, " and ")+".")
	}
	if lowering != nil {
		sentences = append(sentences, "Lowered by "+strings.Join(lowering, " and ")+".")
	}
	return cmp.Or(strings.Join(sentences, " "), "A typical hit in every way.")
}

// Remark says why a hit is in its brief, where its words and its score do not.
func (h hitRow) Remark() string {
	switch {
	case h.Reason != "":
		return ""
	case h.Kind == event.KindSegment:
		return "Restored because it holds two of the task's keywords, or half of them."
	case h.Via == viaLink:
		return "Comes with a hit above, which it names or rewords, and so may overrule."
	case h.Via == viaExact:
		return "The task names it, or shares an exact term with it, so min_score and max_results do not apply."
	case len(h.Supersedes) > 0:
		return "Supersedes " + shorten(lineRunes, strings.Join(h.Supersedes, ", ")) + ", and is also found by those words."
	case h.Via == viaSemantic:
		return "Has none of the task's words, but is near it in meaning."
	}
	return ""
}
