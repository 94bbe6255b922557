package prune_test

import (
	"bytes"
	"context"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline/internal/retention/prune"
)

type bed struct {
	*testing.T
	stream   *journal.Journal
	pruner   *prune.Pruner
	storeDir string
	briefed  uint64
}

func newBed(t *testing.T) *bed {
	server := testbed.StartServer(t)
	b := &bed{T: t, storeDir: server.StoreDir(), briefed: math.MaxUint64}
	var err error
	b.stream, err = journal.Open(t.Context(), testbed.Connect(t, server.ClientURL()), journal.Config{Logger: testbed.Logger(t)})
	b.must(err)
	b.pruner = prune.New(prune.Config{
		Journal:   b.stream,
		Briefed:   func(_ context.Context, limit uint64) (uint64, error) { return min(limit, b.briefed), nil },
		IsWorkers: func(durable string) bool { return durable == "workers" },
	})
	return b
}

func (b *bed) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bed) publish(kind string, bodies ...string) {
	for _, body := range bodies {
		_, err := b.stream.Append(b.Context(), &nats.Msg{Subject: "task." + kind + ".s", Data: []byte(body)})
		b.must(err)
		record, err := b.stream.Last(b.Context(), ">")
		b.must(err)
		input, _ := inbound.Parse("", record)
		b.pruner.Note("s", record.Position, input)
	}
}

func (b *bed) pruneLeaves(before time.Time, want ...uint64) {
	b.Helper()
	b.must(b.pruner.Prune(b.Context(), before))
	var left []uint64
	b.must(b.stream.Scan(b.Context(), journal.Range{Subjects: []string{"task.>"}}, func(record journal.Record) error {
		left = append(left, record.Seq)
		return nil
	}))
	if !slices.Equal(left, want) {
		b.Fatalf("the stream holds %v, want %v", left, want)
	}
}

var later = time.Now().Add(time.Hour)

func file(id, rest string) string {
	return `{"kind":"code","source":"sync","id":"` + id + `",` + rest + `}`
}

func TestOnlySupersededSyncedVersionsGo(t *testing.T) {
	b := newBed(t)
	b.publish("knowledge",
		`{"kind":"code","id":"a","content":"by hand"}`,
		file("a", `"content":"first-version"`), file("a", `"content":"x","part":2`),
		file("a", `"content":"x"`), file("a", `"content":"x","part":2`),
		file("a", `"content":""`), // invalid, so it replaces nothing
		file("b", `"content":"x"`), file("c", `"content":"x"`))
	b.publish("forget", `{"kind":"context","id":"c"}`, `{"kind":"code","id":"b"}`)
	b.pruneLeaves(time.Now().Add(-time.Hour), 1, 2, 3, 4, 5, 6, 7, 8, 9, 10)
	b.pruneLeaves(later, 1, 4, 5, 6, 8, 9, 10)

	b.must(filepath.WalkDir(b.storeDir, func(path string, _ fs.DirEntry, _ error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte("first-version")) {
			t.Errorf("%s still holds a removed version", path)
		}
		return nil
	}))

	b.publish("forget", `{"all":true}`)
	b.publish("knowledge", file("a", `"content":"x"`))
	b.pruneLeaves(later, 1, 6, 9, 10, 11, 12)
}

func TestAVersionStaysForTasksAndConsumersThatNeedIt(t *testing.T) {
	b := newBed(t)
	durable := func(name, filter string) jetstream.Consumer {
		consumer, err := b.stream.Stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: name, FilterSubject: filter})
		b.must(err)
		return consumer
	}
	durable("workers", "task.>")
	durable("agents", "task.created.*")
	b.publish("knowledge", file("a", `"content":"x"`))
	b.publish("created", `{"id":"t","subject":"x"}`)
	b.publish("knowledge", file("a", `"content":"y"`))
	b.briefed = 1
	b.pruneLeaves(later, 1, 2, 3)

	b.briefed = 3
	audit := durable("audit", "task.knowledge.*")
	b.pruneLeaves(later, 1, 2, 3)
	for range 2 {
		msg, err := audit.Next()
		b.must(err)
		b.must(msg.DoubleAck(t.Context()))
	}
	b.pruneLeaves(later, 2, 3)
}

func TestAnAdoptedStreamIsLeftAlone(t *testing.T) {
	b := newBed(t)
	b.stream.Adopted = true
	b.publish("knowledge", file("a", `"content":"x"`), file("a", `"content":"y"`))
	b.pruneLeaves(later, 1, 2)
}
