// Package disk keeps postings and records in Bleve, and is the only package that knows it. It uses Bleve as two maps: from a
// term to numbers, and from a passage to bytes. Most of the code defends against it: Bleve checks no checksum, retries
// a failed write for ever, dies of a mapped file that was cut short, and keeps deleted bytes.
package disk

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/blevesearch/bleve/v2/index/scorch"
	bleve "github.com/blevesearch/bleve_index_api"

	"github.com/taskbrief/taskbrief/internal/fault"
)

// ErrDamaged says that what the disk holds cannot be trusted.
var ErrDamaged = errors.New("the index is damaged")

// Shared is what the indexes of a process have in common.
type Shared struct {
	logger *slog.Logger
	queue  *bleve.AnalysisQueue
	// building bounds the batches being built, so that bulk loads leave processors to searches.
	building chan struct{}
}

// NewShared returns what [New] needs.
func NewShared(logger *slog.Logger) *Shared {
	return &Shared{logger: logger, queue: bleve.NewAnalysisQueue(1), building: make(chan struct{}, max(1, min(runtime.GOMAXPROCS(0), runtime.NumCPU())/2))}
}

// Close must follow that of every index.
func (s *Shared) Close() { s.queue.Close() }

// Index is one session's Bleve index, which the first write makes. Its reads may run beside each other and beside
// a write, once [Index.Load] or a write has succeeded.
type Index struct {
	dir    string
	shared *Shared
	// bleve is set by open.
	bleve  *scorch.Scorch
	groups groups
	// turn is full while a write or a compaction runs, and closing ends those.
	turn       chan struct{}
	closing    context.Context
	beginClose context.CancelFunc
	// failures carries errors from Bleve's goroutines to a write that is waiting.
	failures chan error
	damaged  atomic.Pointer[error]
	files    atomic.Int32
}

// New returns an empty index, and does not touch dir.
func New(dir string, shared *Shared) *Index {
	d := &Index{dir: dir, shared: shared, groups: groups{Deleted: roaring.New()}, turn: make(chan struct{}, 1), failures: make(chan error, 1)}
	d.closing, d.beginClose = context.WithCancel(context.Background())
	return d
}

// Bleve takes its callbacks by name, from global tables, and tells them only the index's path.
const callbackName = "taskbrief"

var indexesByPath sync.Map

func init() {
	// Events fire on Bleve's own goroutines, which recover from panics but would die of a fault in a mapped file.
	scorch.RegistryEventCallbacks[callbackName] = func(e scorch.Event) bool {
		if e.Kind == scorch.EventKindPreMergeCheck || e.Kind == scorch.EventKindPurgerCheck {
			debug.SetPanicOnFault(true)
		}
		return true
	}
	scorch.RegistryAsyncErrorCallbacks[callbackName] = func(err error, path string) {
		if d, ok := indexesByPath.Load(path); ok {
			d.(*Index).noteFailure(err)
		}
	}
}

// retryPause slows Bleve down: it retries a failed write at once, and for ever.
const retryPause = 200 * time.Millisecond

func (d *Index) noteFailure(err error) {
	if errors.Is(err, scorch.ErrAsyncPanic) {
		err = d.markDamaged(err)
	}
	select {
	case d.failures <- err:
	default:
	}
	if errors.Is(err, scorch.ErrPersist) {
		time.Sleep(retryPause)
	}
}

func (d *Index) markDamaged(cause error) error {
	err := fmt.Errorf("%w: %w", ErrDamaged, cause)
	d.damaged.Store(&err)
	return err
}

// Damage returns the error that put the index out of use in the background, if any.
func (d *Index) Damage() error {
	if err := d.damaged.Load(); err != nil {
		return *err
	}
	return nil
}

// mergePlan keeps segments small, since an erasure rewrites the one that holds its record. With a floor in bytes, Bleve allows
// as many segments as their bytes call for, and does not take a group for small because it is one document.
var mergePlan = map[string]int{"MaxSegmentSize": 8192, "FloorSegmentFileSize": 2 << 20}

func (d *Index) open() error {
	index, err := scorch.NewScorch(scorch.Name, map[string]any{
		"path":                   d.dir,
		"bolt_timeout":           "1s",
		"unsafe_batch":           true, // write waits for the disk itself, and so can give up
		"eventCallbackName":      callbackName,
		"asyncErrorCallbackName": callbackName,
		"scorchMergePlanOptions": mergePlan,
	}, d.shared.queue)
	if err != nil {
		return err
	}
	indexesByPath.Store(d.dir, d)
	if err := index.Open(); err != nil {
		return err
	}
	d.bleve = index.(*scorch.Scorch)
	d.countFiles()
	return nil
}

// takeTurn waits until no other write or compaction is running. The caller gives the turn back by receiving from it.
func (d *Index) takeTurn(ctx context.Context) error {
	select {
	case d.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := d.closing.Err(); err != nil { // the folder may be another index's by now
		<-d.turn
		return err
	}
	return nil
}

func (d *Index) countFiles() {
	d.files.Store(int32(1 + len(d.segmentPaths())))
}

func (d *Index) segmentPaths() []string {
	// A folder that cannot be read has no segments to count or check, and Bleve reports it.
	files, _ := os.ReadDir(d.dir)
	var paths []string
	for _, file := range files {
		if filepath.Ext(file.Name()) == ".zap" {
			paths = append(paths, filepath.Join(d.dir, file.Name()))
		}
	}
	return paths
}

// OpenFiles counts the files that the index holds open.
func (d *Index) OpenFiles() int { return int(d.files.Load()) }

// Close stops a write or a compaction that is running. It must not run beside a read.
func (d *Index) Close() error {
	d.beginClose()
	d.turn <- struct{}{}
	defer func() { <-d.turn }()
	defer indexesByPath.CompareAndDelete(d.dir, d)
	if d.bleve == nil {
		return nil
	}
	if d.Damage() == nil {
		return guard(d.bleve.Close)
	}
	// A goroutine of Bleve's that panicked may have left a lock held.
	closed := make(chan error, 1)
	go func() { closed <- guard(d.bleve.Close) }()
	select {
	case err := <-closed:
		return err
	case <-time.After(time.Second):
		return errors.New("the damaged index did not close within a second")
	}
}

// guard turns a panic in Bleve into an error. That includes the fault from reading a mapped file that has been cut
// short. Only work on the disk belongs in it, as the error has the index rebuilt.
func guard(f func() error) error {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	err := fault.Catch(f)
	if fault.IsPanic(err) && !errors.Is(err, ErrDamaged) {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return err
}
