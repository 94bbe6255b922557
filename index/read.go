package index

import (
	"context"
	"slices"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Get returns a whole document, or [search.ErrNotFound]. Of a task's results it returns the one that counts.
func (ix *Index) Get(ctx context.Context, key event.Key) (whole event.Document, err error) {
	err = ix.read(func(s *state) (err error) {
		whole, err = s.Get(ctx, key)
		return err
	})
	return whole, err
}

// Failures returns a task's failed results, oldest first: by attempt, then by arrival.
func (ix *Index) Failures(ctx context.Context, taskID string) (failures []event.Document, err error) {
	err = ix.read(func(s *state) (err error) {
		failures, err = s.Failures(ctx, taskID)
		return err
	})
	return failures, err
}

// List returns the ids of the documents of one kind, sorted.
func (ix *Index) List(_ context.Context, kind string) (ids []string, err error) {
	err = ix.read(func(s *state) error {
		ids = s.List(kind)
		return nil
	})
	slices.Sort(ids)
	return ids, err
}
