package enrich_test

import (
	"fmt"
	"testing"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// BenchmarkBrief measures all but the search: five hits of 600 characters, for a short task and for one of 1 KB.
func BenchmarkBrief(b *testing.B) {
	var found search.Found
	for i := range 5 {
		found.Ranked = append(found.Ranked, match("result", fmt.Sprint("t-", i), 0.9, search.Excerpt{Title: topic, Text: filler(i, 86)}))
	}
	sessions, enricher := newWorld(b).scripted(found), newEnricher(b, enrich.Config{})
	for name, description := range map[string]string{"short": story, "1KB": story + " " + story + " " + story + " " + filler(9, 90)} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if brief := enricher.Brief(b.Context(), sessions, event.Task{ID: "me", SessionID: own, Subject: topic, Description: description}); len(brief.Hits) != 5 {
					b.Fatal(brief.Warnings)
				}
			}
		})
	}
}
