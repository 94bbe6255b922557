package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/pflag"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/semantic"
	"github.com/taskbrief/taskbrief/internal/semantic/embed"
	"github.com/taskbrief/taskbrief/internal/semantic/embed/local"
	"github.com/taskbrief/taskbrief/internal/semantic/embed/remote"
	"github.com/taskbrief/taskbrief/internal/semantic/vectorcache"
	"github.com/taskbrief/taskbrief/internal/semantic/vectors"
	"github.com/taskbrief/taskbrief/internal/semantic/vectors/qdrant"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

const (
	noEmbedder    = "none"
	localEmbedder = "local"
)

// embedderSettings holds the flags of search by meaning.
type embedderSettings struct {
	remote.Config
	cacheBytes int64
	qdrant     string
}

func (e *embedderSettings) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&e.Provider, "embedder", noEmbedder, "search by meaning too, with this `provider`: "+strings.Join(embedders(), ", "))
	flags.StringVar(&e.Model, "embedder-model", "", "the embedder's `model`; for local, a folder or a name on Hugging Face")
	flags.StringVar(&e.URL, "embedder-url", "", "base `URL` of the embedder's API")
	flags.StringVar(&e.Key, "embedder-key", "", "the embedder's API `key`, in place of its usual variable")
	flags.IntVar(&e.Dimensions, "embedder-dimensions", 0, "length of vector to ask the provider for; 0 for the model's own")
}

// addStoreFlags adds the flags that say where vectors are kept.
func (e *embedderSettings) addStoreFlags(flags *pflag.FlagSet) {
	flags.Var(cli.Size(&e.cacheBytes, 1<<30), "vector-cache", "limit of a new cache of vectors in JetStream; 0 for no cache")
	flags.StringVar(&e.qdrant, "qdrant", "", "keep vectors in Qdrant at this gRPC `URL`, not in memory")
}

func embedders() []string { return append([]string{noEmbedder, localEmbedder}, remote.Providers()...) }

// check refuses flags that would have no effect.
func (e *embedderSettings) check() error {
	e.Provider = cmp.Or(strings.ToLower(strings.TrimSpace(e.Provider)), noEmbedder)
	forProvider := e.URL != "" || e.Dimensions != 0
	switch {
	case !slices.Contains(embedders(), e.Provider):
		return fmt.Errorf("--embedder %s is not known: use one of %s", e.Provider, strings.Join(embedders(), ", "))
	case e.Dimensions < 0 || e.Dimensions > vectors.MaxDimensions:
		return fmt.Errorf("--embedder-dimensions %d is not usable: use 1 to %d", e.Dimensions, vectors.MaxDimensions)
	case e.Provider == noEmbedder && (forProvider || e.Model != "" || e.qdrant != ""):
		return errors.New("the embedder's flags need an embedder: add --embedder")
	case e.Provider == localEmbedder && forProvider:
		return errors.New("--embedder-url and --embedder-dimensions are for providers, not for --embedder local")
	}
	return nil
}

// openEmbedder opens the model and the vector store. Unless an embedder was asked for, both are nil.
func (s *settings) openEmbedder(ctx context.Context, logger *slog.Logger) (config semantic.Config, err error) {
	if err := s.embedder.check(); err != nil {
		return config, cli.WithExit(cli.ExitUsage, err)
	}
	if s.embedder.Provider == noEmbedder {
		return config, nil
	}
	config.Logger = logger
	if config.Store, err = s.openVectorStore(); err != nil {
		return config, err
	}
	if config.Model, err = s.openModel(ctx, logger); err != nil {
		closeAll(config.Store)
	}
	return config, err
}

// openVectorCache returns nil if there is to be none.
func (s *settings) openVectorCache(conn *nats.Conn, logger *slog.Logger) (semantic.Cache, error) {
	if s.embedder.cacheBytes <= 0 {
		return nil, nil
	}
	return vectorcache.New(conn, vectorcache.Config{
		Domain:    s.connection.Domain,
		Namespace: subject.Namespace(s.pipeline.Namespace), Replicas: s.pipeline.Replicas, MaxBytes: s.embedder.cacheBytes, Logger: logger,
	})
}

// replayEngine starts an engine for the inspector's first replay. It stores no vector, since a replay embeds what may have
// been forgotten, under the names of the live sessions.
func replayEngine(config semantic.Config) (engine func() *semantic.Engine, closeEngine func()) {
	config.Store = vectors.Memory{}
	if config.Cache != nil {
		config.Cache = readOnlyCache{config.Cache}
	}
	var isStarted atomic.Bool
	engine = sync.OnceValue(func() *semantic.Engine {
		isStarted.Store(true)
		return semantic.New(config)
	})
	return engine, func() {
		if isStarted.Load() {
			engine().Close()
		}
	}
}

type readOnlyCache struct{ semantic.Cache }

func (readOnlyCache) Save(context.Context, string, []semantic.Entry) {}

func closeAll(parts ...any) {
	for _, part := range parts {
		if closer, ok := part.(io.Closer); ok {
			_ = closer.Close() // nothing is written through either
		}
	}
}

func (s *settings) openVectorStore() (vectors.Store, error) {
	if s.embedder.qdrant == "" {
		return vectors.Memory{}, nil
	}
	// The id is kept outside the index folder, so that a rebuild replaces this worker's points and orphans none.
	path := filepath.Join(s.data, "qdrant-id")
	id, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(id) == 0 {
		id = []byte(rand.Text())
		err = os.WriteFile(path, id, 0o600)
	}
	if err != nil {
		return nil, err
	}
	store, err := qdrant.New(qdrant.Config{
		URL: s.embedder.qdrant, Key: os.Getenv("QDRANT_API_KEY"), Namespace: s.pipeline.Namespace, Worker: fmt.Sprintf("%x", id),
	})
	if err != nil {
		return nil, cli.WithExit(cli.ExitUsage, err)
	}
	return store, nil
}

func (s *settings) openModel(ctx context.Context, logger *slog.Logger) (embed.Model, error) {
	if s.embedder.Provider != localEmbedder {
		client, err := remote.New(ctx, s.embedder.Config)
		if err != nil {
			return nil, cli.WithExit(cli.ExitUsage, err)
		}
		return client, nil
	}
	name := cmp.Or(s.embedder.Model, local.DefaultModel)
	hub := local.Hub{Dir: s.modelsDir()}
	hub.Progress = func(bytes int64) io.Writer {
		logger.Info("downloading the model", "model", name, "size", humanize.IBytes(uint64(bytes)), "to", hub.Dir)
		return progressbar.NewOptions64(max(bytes, 1), progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetVisibility(cli.IsTerminal(os.Stderr)),
			progressbar.OptionShowBytes(true), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	dir, err := hub.Find(ctx, name)
	if err != nil {
		return nil, err
	}
	return local.Load(dir)
}

// modelsDir is shared by a user's workers. A container often has no home to write to, and uses the data folder.
func (s *settings) modelsDir() string {
	cache, err := os.UserCacheDir()
	if dir := filepath.Join(cache, "taskbrief", "models"); err == nil && os.MkdirAll(dir, 0o755) == nil {
		return dir
	}
	return filepath.Join(s.data, "models")
}
