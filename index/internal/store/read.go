package store

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Get returns a whole document, or [search.ErrNotFound]. Of a task's results it returns the one that counts.
func (v View) Get(ctx context.Context, key event.Key) (event.Document, error) {
	d := v.Find(cmp.Or(key.Kind, event.KindKnowledge), key.ID)
	if d == nil {
		return event.Document{}, search.ErrNotFound
	}
	whole, err := v.assemble(ctx, d.Records())
	whole.SupersededBy = v.SupersededBy(d)
	return whole, err
}

// assemble joins parts. Each detail comes from the first part that has it.
func (v View) assemble(ctx context.Context, records []*Record) (whole event.Document, err error) {
	var content strings.Builder
	for i, r := range records {
		if err := ctx.Err(); err != nil {
			return whole, err
		}
		b, err := v.s.bodyOf(r)
		if err != nil {
			return whole, err
		}
		if i == 0 {
			whole = b.Document
			whole.Part = 0
			whole.Messages = nil
			whole.Tags, whole.Files, whole.Supersedes = slices.Clone(b.Tags), slices.Clone(b.Files), slices.Clone(b.Supersedes)
		}
		whole.Seq = max(whole.Seq, b.Seq)
		document.AddDetails(&whole.Knowledge, &b.Knowledge)
		whole.Messages = append(whole.Messages, b.Messages...)
		content.WriteString(b.Content)
	}
	whole.Content = content.String()
	return whole, nil
}

// Failures returns a task's failed results, oldest first: by attempt, then by arrival.
func (v View) Failures(ctx context.Context, taskID string) (failures []event.Document, err error) {
	results := v.Find(event.KindResult, taskID)
	if results == nil {
		return nil, nil
	}
	for i, r := range results.records {
		if r.failed {
			failure, err := v.assemble(ctx, results.records[i:i+1])
			if err != nil {
				return nil, err
			}
			failures = append(failures, failure)
		}
	}
	slices.SortStableFunc(failures, func(a, b event.Document) int { return cmp.Compare(a.Attempt, b.Attempt) })
	return failures, nil
}
