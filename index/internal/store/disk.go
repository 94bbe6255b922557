package store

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

	"github.com/blevesearch/bleve/v2/index/scorch"
	bleve "github.com/blevesearch/bleve_index_api"

	"github.com/taskbrief/taskbrief/internal/fault"
)

// Shared is what a store's disks have in common.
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

// Close must follow that of every state.
func (s *Shared) Close() { s.queue.Close() }

// disk is a session's Bleve index, which the first flush makes.
type disk struct {
	dir    string
	shared *Shared
	// bleve is set by load or create.
	bleve bleve.Index
	// failures carries errors from Bleve's goroutines to a flush that is waiting.
	failures chan error
	damaged  atomic.Pointer[error]
	files    atomic.Int32
}

// Bleve takes its callbacks by name, from global tables, and tells them only the index's path.
const callbackName = "taskbrief"

var disksByPath sync.Map

func init() {
	// Events fire on Bleve's own goroutines, which recover from panics but would die of a fault in a mapped file.
	scorch.RegistryEventCallbacks[callbackName] = func(e scorch.Event) bool {
		if e.Kind == scorch.EventKindPreMergeCheck || e.Kind == scorch.EventKindPurgerCheck {
			debug.SetPanicOnFault(true)
		}
		return true
	}
	scorch.RegistryAsyncErrorCallbacks[callbackName] = func(err error, path string) {
		if d, ok := disksByPath.Load(path); ok {
			d.(*disk).noteFailure(err)
		}
	}
}

// retryPause slows Bleve down: it retries a failed write at once, and for ever.
const retryPause = 200 * time.Millisecond

func (d *disk) noteFailure(err error) {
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

func (d *disk) markDamaged(cause error) error {
	err := fmt.Errorf("%w: %w", ErrDamaged, cause)
	d.damaged.Store(&err)
	return err
}

// damage returns the error that put the disk out of use in the background, if any.
func (d *disk) damage() error {
	if err := d.damaged.Load(); err != nil {
		return *err
	}
	return nil
}

func (d *disk) open() error {
	index, err := scorch.NewScorch(scorch.Name, map[string]any{
		"path":                   d.dir,
		"bolt_timeout":           "1s",
		"unsafe_batch":           true, // write waits for the disk itself, and so can give up
		"eventCallbackName":      callbackName,
		"asyncErrorCallbackName": callbackName,
	}, d.shared.queue)
	if err != nil {
		return err
	}
	d.failures = make(chan error, 1)
	disksByPath.Store(d.dir, d)
	if err := index.Open(); err != nil {
		return err
	}
	d.bleve = index
	d.countFiles()
	return nil
}

// create makes an empty index, unless one is open.
func (d *disk) create() error {
	if d.bleve != nil {
		return nil
	}
	if err := os.RemoveAll(d.dir); err != nil {
		return err
	}
	return guard(d.open)
}

// write returns once a batch is durable. While the disk refuses it, it reports why and goes on waiting.
func (d *disk) write(ctx context.Context, build func() (*batch, error), report func(error)) error {
	select {
	case d.shared.building <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	persisted := make(chan error, 1)
	err := guard(func() error {
		defer func() { <-d.shared.building }()
		b, err := build()
		if err != nil {
			return err
		}
		b.SetPersistedCallback(func(err error) { persisted <- err })
		return d.bleve.Batch(b)
	})
	if err != nil {
		return d.markDamaged(err)
	}
	for d.damage() == nil {
		select {
		case err := <-persisted:
			if err != nil {
				return d.markDamaged(err)
			}
			d.countFiles()
			return nil
		case err := <-d.failures:
			report(err)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return d.damage()
}

func (d *disk) countFiles() {
	d.files.Store(int32(1 + len(d.segmentPaths())))
}

func (d *disk) segmentPaths() []string {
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

func (d *disk) openFiles() int { return int(d.files.Load()) }

// close must not run beside any other call.
func (d *disk) close() error {
	defer disksByPath.CompareAndDelete(d.dir, d)
	if d.bleve == nil {
		return nil
	}
	if d.damage() == nil {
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
