// Package semantic keeps a vector for each passage of the open sessions, and finds those nearest to a query.
// It stands between an index and a model: it batches, caches, and keeps a failing model from delaying tasks.
package semantic

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
	"github.com/taskbrief/taskbrief/internal/semantic/vectors"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// maxRounds bounds the sessions that hold passages' text in memory, on their way to the model.
	maxRounds = 32
	// maxRemoteQueries bounds the queries on their way to a provider.
	maxRemoteQueries = 32
	// outageAfter is how long a service must have been silent for a time-out to count against it.
	outageAfter = 200 * time.Millisecond
)

// Config sets up an [Engine].
type Config struct {
	// Model is required.
	Model embed.Model
	// Store defaults to [vectors.Memory].
	Store vectors.Store
	// Cache keeps vectors beyond this process. Default: none.
	Cache Cache
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

// Cache keeps vectors between runs, and between workers. It may lose any, so it reports no errors.
type Cache interface {
	// Load fills in the vectors that it has.
	Load(ctx context.Context, session string, entries []Entry)
	// Save stores vectors. Where another worker was first, it puts that worker's vector in the entry.
	Save(ctx context.Context, session string, entries []Entry)
}

type noCache struct{}

func (noCache) Load(context.Context, string, []Entry) {}
func (noCache) Save(context.Context, string, []Entry) {}

// Engine serves every session of one worker.
type Engine struct {
	config  Config
	traits  embed.Traits
	profile atomic.Pointer[profile]
	recent  *memo
	// probed is the model as it is measured.
	probed resumable

	model, store *breaker
	// Queries have their own slots, so that they never queue behind a bulk load.
	rounds, documents, queries *semaphore.Weighted

	pace *pace

	// ctx ends with Close, which waits for running.
	ctx     context.Context
	cancel  context.CancelFunc
	mu      sync.Mutex
	running sync.WaitGroup
}

// New returns at once. It tries the model and the store in the background, until they answer.
func New(config Config) *Engine {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	config.Store = cmp.Or[vectors.Store](config.Store, vectors.Memory{})
	config.Cache = cmp.Or[Cache](config.Cache, noCache{})
	e := &Engine{config: config, traits: config.Model.Traits(), recent: newMemo(), rounds: semaphore.NewWeighted(maxRounds)}
	e.documents, e.queries = semaphore.NewWeighted(int64(e.traits.Parallel)), semaphore.NewWeighted(maxRemoteQueries)
	if e.traits.InProcess {
		e.queries = semaphore.NewWeighted(int64(e.traits.Parallel))
	}
	e.pace = newPace(e.traits.Parallel)
	e.ctx, e.cancel = context.WithCancel(context.Background())
	e.model = e.newBreaker("the embedder", e.measureModel)
	e.store = e.newBreaker("the vector store", config.Store.Check)
	return e
}

// Close stops all work in the background.
func (e *Engine) Close() {
	e.mu.Lock()
	e.cancel()
	e.mu.Unlock()
	e.running.Wait()
}

func (e *Engine) spawn(work func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ctx.Err() == nil {
		e.running.Go(work)
	}
}

// Erase removes a document's vectors from before a sequence, or with an empty id the whole session's.
// The cache is its owner's to erase.
func (e *Engine) Erase(ctx context.Context, session string, document event.Key, before uint64) error {
	return e.config.Store.Erase(ctx, session, document, before)
}

// ForgetRecent drops the vectors that are held outside any session.
func (e *Engine) ForgetRecent() { e.recent.latest.Purge() }

func (e *Engine) measureModel(ctx context.Context) error {
	e.probed.Model = e.config.Model
	measured, err := measure(ctx, &e.probed)
	if !isOverQuota(err) {
		e.probed = resumable{}
	}
	if err != nil {
		return err
	}
	// An outage must not shift scores, so only another model gets another profile.
	if known := e.profile.Load(); known == nil || !known.sameModelAs(measured) {
		e.recent.latest.Purge()
		e.profile.Store(measured)
		e.config.Logger.Info("searching by meaning too", "model", e.traits.Name, "dimensions", measured.dimensions(), "multilingual", measured.multilingual)
	}
	return nil
}
