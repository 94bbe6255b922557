package inspector

import (
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// The weights are generated, and private to the index. A new fit can add a feature, or turn a weight's sign and so its wording.
func TestTheWordingFitsTheWeights(t *testing.T) {
	lowering := []string{"rivals", "common_words", "unknown_words"}
	known := []string{"exact_term", "newer_version", "further_declaration", "other_files", "project_docs", "no_subject", "upstream", "link"}
	source := string(must(os.ReadFile("../../../index/internal/rank/weights.go")))
	source = regexp.MustCompile(`(?s)"subject": .*?\}\},`).ReplaceAllString(source, "") // a hit has only that model's verdict
	for _, weight := range regexp.MustCompile(`"(\w+)": +\{(-?)[\d.]+, -?[\d.]+\}`).FindAllStringSubmatch(source, -1) {
		name, words := weight[1], signalWords[weight[1]]
		if known = append(known, name); words.measure == "" {
			t.Errorf("%s has no wording", name)
		}
		if words.raising+words.lowering != "" && (weight[2] == "-") != slices.Contains(lowering, name) {
			t.Errorf("%s is worded for a weight of the other sign", name)
		}
	}
	for name := range signalWords {
		if !slices.Contains(known, name) {
			t.Errorf("%s is no signal", name)
		}
	}
}

func TestASummaryNamesEachReasonOnce(t *testing.T) {
	row := hitRow{Hit: event.Hit{Signals: []event.Signal{
		{Name: "document_with_meaning"}, {Name: "contrast", Effect: 2}, {Name: "meaning", Effect: -1}, {Name: "best_contrast", Effect: -0.9},
		{Name: "recency", Effect: -0.8}, {Name: "title_in_ticket", Effect: 0.7}, {Name: "rivals", Effect: -0.3}, {Name: "match", Effect: -0.01},
	}}}
	if got, want := row.Summary(), "For: is near in meaning; its title matches. Against: many others match too."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
