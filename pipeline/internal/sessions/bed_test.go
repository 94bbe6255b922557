package sessions_test

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/broker"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
	"github.com/taskbrief/taskbrief/pipeline/internal/sessions"
	"github.com/taskbrief/taskbrief/pipeline/internal/waiting"
)

var quiet = slog.New(slog.DiscardHandler)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// bed is a real stream, and a folder for the indexes of one worker at a time.
type bed struct {
	*testing.T
	js      jetstream.JetStream
	journal *journal.Journal
	dir     string
}

func newBed(t *testing.T) *bed {
	t.Parallel()
	server := must(broker.Start(broker.Config{Listen: "127.0.0.1:0", Dir: t.TempDir(), Logger: quiet}))
	t.Cleanup(func() { broker.Stop(server) })
	conn := must(nats.Connect(server.ClientURL()))
	t.Cleanup(conn.Close)
	stream := must(journal.Open(t.Context(), conn, journal.Config{Logger: quiet}))
	return &bed{T: t, js: must(jetstream.New(conn)), journal: stream, dir: t.TempDir()}
}

func (b *bed) publish(subject, format string, args ...any) journal.Position {
	ack := must(b.js.Publish(b.Context(), subject, fmt.Appendf(nil, format, args...)))
	record, _, err := b.journal.At(b.Context(), ack.Sequence)
	return must(record, err).Position
}

func (b *bed) note(session, id string) journal.Position {
	return b.publish("task.knowledge."+session, `{"id":%q,"content":"the text of %s"}`, id, id)
}

// storedBytes is the size of every index on disk.
func (b *bed) storedBytes() (size int64) {
	_ = filepath.WalkDir(filepath.Join(b.dir, "indexes"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && entry.Name() != ".gitignore" {
			size += must(os.Stat(path)).Size()
		}
		return nil
	})
	return size
}

// follower is the part of a worker that keeps its indexes level with the stream.
type follower struct {
	*sessions.Sessions
	t        *testing.T
	store    *index.Store
	replayed atomic.Int64
	ended    chan error
	stop     func()
}

// follow fills in what the configuration leaves out.
func (b *bed) follow(config sessions.Config) *follower {
	store := must(index.Open(index.Config{Dir: filepath.Join(b.dir, "indexes"), Logger: quiet}))
	f := &follower{t: b.T, store: store, ended: make(chan error, 1)}
	config.Journal, config.Store, config.Dir, config.Logger = b.journal, store, b.dir, quiet
	config.Rewound = func(context.Context, journal.Position) error { return nil }
	if config.Replayed == nil {
		config.Replayed = func() { f.replayed.Add(1) }
	}
	config.Inputs, config.Observer = &inbound.Cache{}, withoutQueues{waiting.NewPending(answer.Shard{Index: 1, Of: 1}, 1<<20)}
	config.StallAfter = cmp.Or(config.StallAfter, time.Minute)
	if config.Owns == nil {
		config.Owns = func(string) bool { return true }
	}
	ctx, cancel := context.WithCancel(b.Context())
	f.Sessions = must(sessions.Start(ctx, config))
	var following sync.WaitGroup
	following.Go(func() { f.ended <- f.Follow(ctx) })
	f.stop = sync.OnceFunc(func() {
		cancel()
		following.Wait()
		f.Close()
		_ = store.Close()
	})
	b.Cleanup(f.stop)
	return f
}

func (f *follower) notes(session string, at journal.Position) ([]string, error) {
	reader, err := f.Read(f.t.Context(), session, at)
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	return reader.List(f.t.Context(), event.KindKnowledge, time.Time{})
}

// awaitIndex outlasts a stall.
func (f *follower) awaitIndex(session string, at journal.Position) {
	must(0, retry.For(f.t.Context(), time.Minute, func() error { _, err := f.notes(session, at); return err }))
}

func (f *follower) expectNotes(session string, at journal.Position, want ...string) {
	f.t.Helper()
	got, err := f.notes(session, at)
	if slices.Sort(want); err != nil || !slices.Equal(got, want) {
		f.t.Errorf("session %s holds %v (%v), want %v", session, got, err, want)
	}
}

// gate holds up the indexing of one event.
type gate struct {
	seq     uint64
	reached chan struct{}
	opened  context.Context
	open    func()
}

func (b *bed) gateAt(seq uint64) *gate {
	g := &gate{seq: seq, reached: make(chan struct{}, 1)}
	g.opened, g.open = context.WithCancel(b.Context())
	return g
}

func (g *gate) beforeApply(record journal.Record) {
	if record.Seq == g.seq && g.opened.Err() == nil {
		g.reached <- struct{}{}
		<-g.opened.Done()
	}
}

type withoutQueues struct{ *waiting.Pending }

func (withoutQueues) Changed(string, *session.State) {}
