package query

import (
	"fmt"
	"slices"
	"testing"

	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestListPagesFitAndLeaveNothingOut(t *testing.T) {
	const limit = 300
	var all, got []event.Listed
	for _, kind := range []string{event.KindCode, event.KindContext} {
		for i := range 20 {
			all = append(all, event.Listed{Key: event.Key{Kind: kind, ID: fmt.Sprintf(`a/"%02d".go`, i)}, Hash: "h"})
		}
	}
	for after, more := "", true; more; more = after != "" {
		page, err := listPage(inOrderAfter(slices.Clone(all), after), 100, limit)
		if body, _ := plainjson.Marshal(page); err != nil || len(body) > limit {
			t.Fatalf("a page of %d bytes: %v", len(body), err)
		}
		got, after = append(got, page.Documents...), page.Next
	}
	if !slices.Equal(got, all) {
		t.Errorf("the pages hold %v", got)
	}
}
