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

// signalWords says what each of the ranking's features means where it raises a score, and where it lowers one. A feature
// that is not here is shown by its own name.
var signalWords = map[string]struct{ raising, lowering string }{
	"match":               {"a strong match", "a weak match"},
	"likeness":            {"is like the task as a whole", "others are more like the task"},
	"title":               {"its title matches", "little of its title matches"},
	"title_in_ticket":     {"the ticket has its title's words", "the ticket has few of its title's words"},
	"length":              {"says much", "says little"},
	"length_for_ticket":   {"is too short to match by chance", "is long enough to match by chance"},
	"project_docs":        {"is not from the project's docs", "is from the project's docs"},
	"recency":             {"is recent work", "is not recent work"},
	"same_batch":          {"a task next to it matches too", "no task next to it matches"},
	"rivals":              {"few others match", "many others match too"},
	"common_words":        {"the task's words are rare here", "the task's words are common here"},
	"unknown_words":       {"the session knows the task's words", "many of the task's words are new here"},
	"small_talk":          {"the task has substance", "the task says little"},
	"small_session":       {"the session's size", "the session's size"},
	"subject_among_few":   {"has much of the subject", "the subject's words add little"},
	"ticket_among_few":    {"the task's length for this session", "the task's length for this session"},
	"weight_among_few":    {"the task's weight for this session", "the task's weight for this session"},
	"fragments_among_few": {"whole words match", "parts of words may match by chance"},
	"meaning":             {"is near in meaning", "is less near in meaning than most hits"},
	"meaning_lead":        {"is among the nearest in meaning", "others are nearer in meaning"},
	"meaning_around":      {"the turns around it are near in meaning", "the turns around it are not near in meaning"},
	"no_words":            {"how few words it shares", "how few words it shares"},
	"place":               {"is among the best files", "other files match better"},
	"named_file":          {"the task names the file", "the task does not name the file"},
	"changed_by_similar":  {"similar tasks changed it", "similar tasks did not change it"},
	"chunk_for_ticket":    {"has the words in one place", "has the words scattered"},
	"asked_for":           {"is the sort of file asked for", "is not the sort of file asked for"},
	"test_file":           {"is not a test", "is a test"},
	"exact_term":          {"an exact term", "an exact term"},
	"newer_version":       {"is the newer of two near equals", "is the newer of two near equals"},
	"further_chunk":       {"is a further chunk of its file", "is a further chunk of its file"},
	"upstream":            {"is further up the graph", "is further up the graph"},
	"link":                {"the hit that it comes with", "the hit that it comes with"},
}

// A summary leaves out the corrections, which only put other features on the session's scale, and a penalty that does not apply.
var (
	corrections = []string{"small_session", "ticket_among_few", "weight_among_few", "no_words"}
	penalties   = []string{"unknown_words", "small_talk", "project_docs", "test_file", "fragments_among_few"}
)

type signalRow struct {
	event.Signal
	Words string
}

// Effects lists what made the score, the strongest first. The model's own signal is left to Typical.
func (h hitRow) Effects() (rows []signalRow) {
	for _, signal := range h.Signals[min(h.modelSignals(), len(h.Signals)):] {
		words := signalWords[signal.Name].raising
		if signal.Effect < 0 {
			words = signalWords[signal.Name].lowering
		}
		rows = append(rows, signalRow{signal, cmp.Or(words, strings.ReplaceAll(signal.Name, "_", " "))})
	}
	slices.SortStableFunc(rows, func(a, b signalRow) int { return cmp.Compare(math.Abs(b.Effect), math.Abs(a.Effect)) })
	return rows
}

// modelSignals is 1 if the signals start with a model's, and 0 if a rule alone gave the score.
func (h hitRow) modelSignals() int {
	if len(h.Signals) > 0 && signalWords[h.Signals[0].Name].raising == "" {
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
		switch {
		case slices.Contains(corrections, signal.Name), signal.Effect > 0 && slices.Contains(penalties, signal.Name):
		case signal.Effect >= slight && len(raising) < mostNamed:
			raising = append(raising, signal.Words)
		case signal.Effect <= -slight && len(lowering) < mostNamed:
			lowering = append(lowering, signal.Words)
		}
	}
	if h.Typical() == nil {
		return "Scored by " + h.Effects()[0].Words + "."
	}
	if raising != nil {
		sentences = append(sentences, "For: "+strings.Join(raising, "; ")+".")
	}
	if lowering != nil {
		sentences = append(sentences, "Against: "+strings.Join(lowering, "; ")+".")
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
		return "It is given in place of " + shorten(lineRunes, strings.Join(h.Supersedes, ", ")) + ", which it supersedes."
	case h.Via == viaSemantic:
		return "Has none of the task's words, but is near it in meaning."
	case h.Scored && h.Signals == nil:
		return "The brief did not record its signals, and a search made now cannot give them."
	}
	return ""
}
