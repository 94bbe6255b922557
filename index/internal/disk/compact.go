package disk

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	bleveDocument "github.com/blevesearch/bleve/v2/document"
	"github.com/blevesearch/bleve/v2/index/scorch"
	"github.com/blevesearch/bleve/v2/index/scorch/mergeplan"
	bleve "github.com/blevesearch/bleve_index_api"
	"github.com/cenkalti/backoff/v4"
)

// patience is how long a compaction waits for a write, and for Bleve to remove the files that it no longer needs.
const patience = 10 * time.Second

// Compact rewrites the segments that hold deleted passages, and waits until their old files are gone.
func (d *Index) Compact(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.closing, cancel)()
	waiting, stopWaiting := context.WithTimeout(ctx, patience)
	defer stopWaiting()
	if err := d.takeTurn(waiting); err != nil {
		return fmt.Errorf("wait for a write: %w", err)
	}
	defer func() { <-d.turn }()
	if d.bleve == nil {
		return os.RemoveAll(d.dir) // nothing has been written, but an earlier index may have been hard to remove
	}
	thinning, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	if err := d.thin(thinning, fail, d.groups.hasDeleted); err != nil {
		return err
	}

	waits := backoff.NewExponentialBackOff(backoff.WithInitialInterval(2*time.Millisecond), backoff.WithMaxElapsedTime(patience))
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
func (d *Index) liveSegments() (paths []string, dirty bool, err error) {
	err = d.view(func(snapshot *scorch.IndexSnapshot) error {
		for _, segment := range snapshot.Segments() {
			dirty = dirty || segment.LiveSize() < segment.FullSize()
			if file, onDisk := segment.Segment().(interface{ Path() string }); onDisk {
				paths = append(paths, file.Path())
			}
		}
		return nil
	})
	return paths, dirty, err
}

func (d *Index) rewriteSegments(ctx context.Context, segments int) error {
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
	go func() { merged <- d.bleve.ForceMerge(ctx, &eachAlone) }() // it retries a failure until the index is closed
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
func (d *Index) writeOrFail(ctx context.Context, b *bleve.Batch) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	return d.write(ctx, fail, func() (*bleve.Batch, error) { return b, nil })
}
