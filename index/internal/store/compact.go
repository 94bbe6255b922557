package store

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	bleveDocument "github.com/blevesearch/bleve/v2/document"
	"github.com/blevesearch/bleve/v2/index/scorch"
	"github.com/blevesearch/bleve/v2/index/scorch/mergeplan"
	bleve "github.com/blevesearch/bleve_index_api"
	"github.com/cenkalti/backoff/v4"
)

// removalPatience is how long Bleve gets to remove the files that it no longer needs.
const removalPatience = 10 * time.Second

// StartCompaction begins to remove from the disk what had been deleted by a sequence, and returns a function that waits
// for that and needs no lock. If an earlier flush is in the way, it does not start, and the function waits for the flush.
func (s *State) StartCompaction(through uint64) (wait func(context.Context) error, started bool) {
	s.Tend()
	if s.flush == nil && s.disk.bleve == nil {
		err := os.RemoveAll(s.disk.dir) // nothing has been written, but an earlier index may have been hard to remove
		return func(context.Context) error { return err }, true
	}
	if s.StartFlush(); s.flush.checkpoint.Position.Seq < through {
		return s.flush.wait, false
	}
	var outcome error
	longer := s.flush.followedBy(func(ctx context.Context) { outcome = s.disk.compact(ctx) })
	s.flush = longer
	return func(ctx context.Context) error {
		if err := longer.wait(ctx); err != nil {
			return err
		}
		return outcome
	}, true
}

// followedBy returns a flush that ends only after more work on the disk. As part of a flush, that work has the disk to
// itself, and is stopped before the disk is closed.
func (f *flush) followedBy(work func(context.Context)) *flush {
	ctx, cancel := context.WithCancel(context.Background())
	longer := &flush{
		buffer: f.buffer, checkpoint: f.checkpoint, cancel: func() { f.cancel(); cancel() },
		ended: make(chan struct{}), troubled: make(chan struct{}),
	}
	go func() {
		defer close(longer.ended)
		defer cancel()
		if longer.trouble = f.wait(context.Background()); longer.trouble != nil {
			close(longer.troubled)
		}
		<-f.ended
		if longer.err = f.err; f.err == nil {
			work(ctx)
		}
	}()
	return longer
}

// compact rewrites the segments that hold deleted passages, and waits until their old files are gone.
func (d *disk) compact(ctx context.Context) error {
	waits := backoff.NewExponentialBackOff(backoff.WithInitialInterval(2*time.Millisecond), backoff.WithMaxElapsedTime(removalPatience))
	return backoff.Retry(func() error {
		paths, dirty, err := d.liveSegments()
		switch {
		case err != nil:
			return backoff.Permanent(err)
		case dirty:
			err = d.rewriteSegments(ctx, len(paths))
			waits.Reset()
		case !slices.ContainsFunc(d.segmentPaths(), func(path string) bool { return !slices.Contains(paths, path) }):
			d.countFiles()
			return nil
		default: // Bleve tidies up only after a write
			err = d.writeOrFail(ctx, bleve.NewBatch())
		}
		if err != nil {
			return backoff.Permanent(err)
		}
		return errors.New("the index's old files are still there")
	}, backoff.WithContext(backoff.WithMaxRetries(waits, 100), ctx))
}

// liveSegments returns the files that the index uses, and whether any of them holds a deleted passage.
func (d *disk) liveSegments() (paths []string, dirty bool, err error) {
	err = d.view(func(reader bleve.IndexReader) error {
		for _, segment := range reader.(*scorch.IndexSnapshot).Segments() {
			dirty = dirty || segment.LiveSize() < segment.FullSize()
			if file, onDisk := segment.Segment().(interface{ Path() string }); onDisk {
				paths = append(paths, file.Path())
			}
		}
		return nil
	})
	return paths, dirty, err
}

func (d *disk) rewriteSegments(ctx context.Context, segments int) error {
	if segments == 1 {
		// Bleve plans no merge for a lone segment. This document has no entry and no terms, so nothing reads it.
		filler := bleve.NewBatch()
		filler.Update(bleveDocument.NewDocument("filler"))
		if err := d.writeOrFail(ctx, filler); err != nil {
			return err
		}
	}
	// With no budget every segment is a candidate, and one by itself is rewritten only if it holds deletions.
	eachAlone := mergeplan.SingleSegmentMergePlanOptions
	eachAlone.SegmentsPerMergeTask = 1
	eachAlone.CalcBudget = func(int64, int64, *mergeplan.MergePlanOptions) int { return 0 }
	merged := make(chan error, 1)
	go func() { merged <- d.bleve.(*scorch.Scorch).ForceMerge(ctx, &eachAlone) }() // it retries a failure until the index is closed
	select {
	case err := <-merged:
		return err
	case err := <-d.failures:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// writeOrFail is write, but gives up when the disk refuses.
func (d *disk) writeOrFail(ctx context.Context, b *batch) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	err := d.write(ctx, func() (*batch, error) { return b, nil }, fail)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
