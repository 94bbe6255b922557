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

// wording says what a signal measures, and what it shows where it raises a score or lowers one. A side is empty if it is
// no reason to a reader: a correction for the session's size, or a bonus or a penalty that does not apply.
type wording struct{ measure, raising, lowering string }

// signalWords has each of the ranking's features, and the rules that follow them.
var signalWords = map[string]wording{
	"match":               {"how well it matches the task", "a strong match", "a weak match"},
	"likeness":            {"how like the whole task it is worded", "is worded like the task", "is not worded much like the task"},
	"title":               {"how much of its title the task has", "its title matches", "little of its title matches"},
	"title_in_ticket":     {"how much of its title a long task has", "its title matches", ""},
	"length":              {"how much the turn says", "says much", "says little"},
	"length_for_ticket":   {"its length, for a task this long", "", ""},
	"project_docs":        {"whether it is from the project's docs", "", "is from the project's docs"},
	"recency":             {"how recent a task it is", "is recent work", ""},
	"same_batch":          {"how well a task next to it matches", "a task next to it matches too", ""},
	"rivals":              {"how well the next five candidates match", "few others match", "many others match too"},
	"common_words":        {"how common the task's words are here", "the task's words are rare here", "the task's words are common here"},
	"unknown_words":       {"how many of the task's words are new here", "", "many of the task's words are new here"},
	"small_session":       {"how small the session is", "", ""},
	"subject_among_few":   {"the subject's words, in a small session", "", ""},
	"ticket_among_few":    {"the task's length, in a small session", "", ""},
	"weight_among_few":    {"the weight of the task's words, in a small session", "", ""},
	"meaning":             {"how near it is in meaning", "is near in meaning", "is less near in meaning than most hits"},
	"contrast":            {"how near in meaning, beyond what similar documents all share", "is near in meaning", "its meaning does not stand out here"},
	"best_contrast":       {"the best contrast of any document, which sets the bar", "", ""},
	"no_words":            {"an allowance for sharing hardly a word", "", ""},
	"named_file":          {"whether the task names the file", "the task names the file", ""},
	"changed_by_similar":  {"whether similar tasks changed it", "similar tasks changed it", ""},
	"asked_for":           {"whether it is the sort of file asked for", "", "is not the sort of file asked for"},
	"best_chunk":          {"how well its best part matches the task", "a strong match", "a weak match"},
	"subject_in_names":    {"how much of the subject its declarations' names have", "it declares what the subject names", ""},
	"in_path":             {"how much of the task its path has", "its path matches", ""},
	"project_words":       {"how much the task uses this project's own words", "the task speaks of this project", "the task has few of this project's words"},
	"known_identifiers":   {"how many of the task's identifiers the code has", "the code has the task's identifiers", ""},
	"other_files":         {"how likely the other files are", "", "other files are likely too"},
	"in_declaration":      {"how well it matches, beside its file's best declaration", "", "another declaration matches better"},
	"in_name":             {"how much of its name the task has, beside the best", "", ""},
	"in_parent":           {"how much of its type's name the task has, beside the best", "", ""},
	"named_line":          {"whether the task gives one of its lines, beside the best", "", ""},
	"declaration_length":  {"its length, beside the best", "", ""},
	"further_declaration": {"a further declaration of its file", "", "is a further declaration of its file"},
	"no_subject":          {"how likely the task is to name no subject", "", "the task hardly names a subject"},
	"exact_term":          {"an exact term", "an exact term", ""},
	"newer_version":       {"the newer of two near equals", "is the newer of two near equals", ""},
	"upstream":            {"a result further up the graph", "is further up the graph", ""},
	"link":                {"the hit that it comes with", "", ""},
}

type signalRow struct {
	event.Signal
	Words string
}

// Effects lists what made the score, the strongest first. The model's own signal is left to Typical.
func (h hitRow) Effects() (rows []signalRow) {
	for _, signal := range h.Signals[h.modelSignals():] {
		rows = append(rows, signalRow{signal, cmp.Or(signalWords[signal.Name].measure, strings.ReplaceAll(signal.Name, "_", " "))})
	}
	slices.SortStableFunc(rows, func(a, b signalRow) int { return cmp.Compare(math.Abs(b.Effect), math.Abs(a.Effect)) })
	return rows
}

// modelSignals is 1 if the signals start with a model's, and 0 if a rule alone gave the score.
func (h hitRow) modelSignals() int {
	if len(h.Signals) > 0 && signalWords[h.Signals[0].Name].measure == "" {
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
	var raising, lowering, said, sentences []string
	for _, signal := range h.Effects() {
		words := signalWords[signal.Name]
		side, reason := &raising, words.raising
		if signal.Effect < 0 {
			side, reason = &lowering, words.lowering
		}
		// Of two signals that a reader would take for one, the stronger speaks.
		if reason != "" && math.Abs(signal.Effect) >= slight && len(*side) < mostNamed && !slices.Contains(said, cmp.Or(words.raising, reason)) {
			*side, said = append(*side, reason), append(said, cmp.Or(words.raising, reason))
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
	return cmp.Or(strings.Join(sentences, " "), "No signal stands out.")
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
		return "Its signals are not recorded, and no replay has given the same score."
	}
	return ""
}
