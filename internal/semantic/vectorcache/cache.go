// Package vectorcache keeps vectors in a JetStream stream of bounded size, for rebuilds and for other workers.
//
// A vector's subject is made of hashes: of its session, its document's id, and its model and text. Nothing is ever
// overwritten, since only a secure delete removes a message's bytes.
package vectorcache

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/taskbrief/taskbrief/internal/semantic"
	"github.com/taskbrief/taskbrief/internal/semantic/vectors"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

const (
	streamName     = "VECTORS_TASKBRIEF"
	requestTimeout = 5 * time.Second
	// maxRequests bounds the requests that one call has under way.
	maxRequests = 16
	// failurePause is how long the worker does without a cache that has failed.
	failurePause = 5 * time.Second
)

// Config says where the cache is, and how to make it.
type Config struct {
	Namespace subject.Namespace
	Domain    subject.Domain
	// MaxBytes bounds a new stream. When it is full, the oldest vectors go.
	MaxBytes int64
	Replicas int
	Logger   *slog.Logger
}

// Cache implements [semantic.Cache]. It makes its stream on first use.
type Cache struct {
	config Config
	js     jetstream.JetStream

	mu       sync.Mutex
	stream   jetstream.Stream
	failedAt time.Time
}

// New makes no request.
func New(conn *nats.Conn, config Config) (*Cache, error) {
	js, err := journal.API(conn, config.Domain, jetstream.WithDefaultTimeout(requestTimeout))
	return &Cache{config: config, js: js}, err
}

// Load implements [semantic.Cache].
func (c *Cache) Load(ctx context.Context, session string, entries []semantic.Entry) {
	c.each(ctx, session, entries, load)
}

func load(ctx context.Context, stream jetstream.Stream, subject string, entry *semantic.Entry) error {
	msg, err := stream.GetLastMsgForSubject(ctx, subject)
	if err == nil {
		entry.Vector = vectors.Parse(msg.Data)
	} else if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil
	}
	return err
}

// Save implements [semantic.Cache].
func (c *Cache) Save(ctx context.Context, session string, entries []semantic.Entry) {
	c.each(ctx, session, entries, func(ctx context.Context, stream jetstream.Stream, subject string, entry *semantic.Entry) error {
		if entry.Vector.Dimensions() == 0 {
			return nil
		}
		_, err := c.js.Publish(ctx, subject, entry.Vector.Bytes(), jetstream.WithExpectLastSequencePerSubject(0))
		if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.Code == 400 {
			return load(ctx, stream, subject, entry) // another worker was first
		}
		return err
	})
}

func (c *Cache) each(ctx context.Context, session string, entries []semantic.Entry, do func(context.Context, jetstream.Stream, string, *semantic.Entry) error) {
	if len(entries) == 0 {
		return
	}
	stream := c.open(ctx)
	if stream == nil {
		return
	}
	requests, running := errgroup.WithContext(ctx)
	requests.SetLimit(maxRequests)
	for i := 0; i < len(entries) && running.Err() == nil; i++ {
		entry := &entries[i]
		requests.Go(func() error {
			return do(running, stream, c.subject(hash(session), hash(entry.Document.ID), hex.EncodeToString(entry.Key[:])), entry)
		})
	}
	if err := requests.Wait(); err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.fail(ctx, err)
	}
}

// open returns nil while the cache is failing.
func (c *Cache) open(ctx context.Context) jetstream.Stream {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stream != nil || time.Since(c.failedAt) < failurePause {
		return c.stream
	}
	name := c.config.Namespace.Stream(streamName)
	stream, err := c.js.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = c.js.CreateStream(ctx, jetstream.StreamConfig{
			Name:        name,
			Description: "taskbrief's cache of vectors; safe to delete",
			Subjects:    []string{c.subject("*", "*", "*")},
			Storage:     jetstream.FileStorage,
			Discard:     jetstream.DiscardOld,
			MaxBytes:    c.config.MaxBytes,
			Replicas:    max(c.config.Replicas, 1),
		})
	}
	if c.stream = stream; err != nil {
		c.fail(ctx, err)
	}
	return c.stream
}

// fail is called with the lock held.
func (c *Cache) fail(ctx context.Context, err error) {
	if ctx.Err() == nil && time.Since(c.failedAt) >= failurePause {
		c.config.Logger.Warn("cannot use the vector cache, so texts may be embedded again; see --vector-cache", "error", err)
		c.stream, c.failedAt = nil, time.Now()
	}
}

// Erase overwrites and removes a document's vectors, of every model. An empty id stands for the whole session.
func (c *Cache) Erase(ctx context.Context, session, documentID string) error {
	filter := c.subject(hash(session), "*", "*")
	if documentID != "" {
		filter = c.subject(hash(session), hash(documentID), "*")
	}
	// Asking by subject needs no permission beyond what finding the events' stream does.
	name, err := c.js.StreamNameBySubject(ctx, filter)
	if errors.Is(err, jetstream.ErrStreamNotFound) || err == nil && name != c.config.Namespace.Stream(streamName) {
		return nil
	}
	if err != nil {
		return err
	}
	stream, err := c.js.Stream(ctx, name)
	if err != nil {
		return err
	}
	// Vectors that come later belong to later events, and a busy session must not keep this going.
	for seq, last := uint64(1), stream.CachedInfo().State.LastSeq; ; seq++ {
		msg, err := stream.GetMsg(ctx, seq, jetstream.WithGetMsgSubject(filter))
		if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && msg.Sequence > last {
			return nil
		}
		if err != nil {
			return err
		}
		seq = msg.Sequence
		if err := stream.SecureDeleteMsg(ctx, seq); err != nil {
			return err
		}
	}
}

func (c *Cache) subject(session, document, key string) string {
	subject := strings.Join([]string{string(c.config.Namespace), "taskbrief.vector", session, document, key}, ".")
	return strings.TrimPrefix(subject, ".")
}

func hash(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:12])
}
