package broker

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
)

func (f *folder) allBlocks() (data []byte) {
	for _, path := range must(filepath.Glob(f.path("msgs/*.blk"))) {
		block, _ := os.ReadFile(path) // the server may have removed it
		data = append(data, block...)
	}
	return data
}

// wantErased wants just these events gone, from the stream and from its files.
func (f *folder) wantErased(stream *journal.Journal, want ...int) {
	f.Helper()
	data := f.allBlocks()
	for n := 1; n <= events; n++ {
		record, _, err := stream.At(f.Context(), uint64(n))
		check(err)
		if isKept := !slices.Contains(want, n); place(record.Data, n) >= 0 != isKept || !isKept && place(data, n) >= 0 {
			f.Errorf("event %d should be kept: %t", n, isKept)
		}
	}
	f.wantPieces(0)
}

func TestAnErasureOverwritesItsEventsWithoutCopyingTheirBlock(t *testing.T) {
	for name, crash := range map[string]bool{"and a stop": false, "and a crash": true} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			f.supervise(crash, func(stream *journal.Journal) {
				before := must(os.Stat(f.path("msgs/1.blk")))
				check(stream.Erase(t.Context(), "s", "test", 1, 10, 11, events, 10, events+1))
				if !os.SameFile(before, must(os.Stat(f.path("msgs/1.blk")))) {
					t.Error("the block was written anew")
				}
				f.wantErased(stream, 1, 10, 11, events)
			})
			f.supervise(crash, func(stream *journal.Journal) { f.wantErased(stream, 1, 10, 11, events) })
		})
	}
}

// Erasing most of a block makes the server compact it, and erasing all makes it remove it.
func TestErasuresAmongWritesLeaveJustTheOtherEvents(t *testing.T) {
	f := newFolder(t)
	random := rand.New(rand.NewPCG(1, 1))
	padding := bytes.Repeat([]byte{' '}, 200_000)
	var kept, erased []uint64
	verify := func(stream *journal.Journal) {
		data := f.allBlocks()
		for _, seq := range erased {
			if _, found, err := stream.At(t.Context(), seq); found || err != nil || place(data, int(seq)) >= 0 {
				t.Fatalf("event %d is not erased: %v", seq, err)
			}
		}
		for _, seq := range kept {
			if record, _, err := stream.At(t.Context(), seq); place(record.Data, int(seq)) < 0 {
				t.Fatalf("event %d is lost: %v", seq, err)
			}
		}
		f.wantPieces(0)
	}
	next := uint64(events + 1)
	f.supervise(true, func(stream *journal.Journal) {
		for range 8 {
			random.Shuffle(len(kept), func(a, b int) { kept[a], kept[b] = kept[b], kept[a] })
			some := slices.Clone(kept[:len(kept)/2])
			kept = kept[len(some):]
			erased = append(erased, some...)
			done := make(chan error)
			go func() { done <- stream.Erase(t.Context(), "s", "test", some...) }()
			for range 30 {
				must(stream.Append(t.Context(), &nats.Msg{Subject: "task.knowledge.s", Data: fmt.Appendf(nil, "<event %d>%s", next, padding)}))
				kept = append(kept, next)
				next++
			}
			check(<-done)
		}
		verify(stream)
	})
	f.supervise(false, verify)
}

func TestAnOverwriteThatAPowerCutToreIsFinished(t *testing.T) {
	f := newFolder(t)
	f.supervise(true, func(stream *journal.Journal) {
		check(stream.Delete(t.Context(), 10))
		check(stream.Delete(t.Context(), 11))
	})
	f.change("msgs/1.blk", func(data []byte) []byte {
		b := newBlock("TASKS", 1, data)
		for r := range b.records {
			switch old := slices.Clone(r.data); r.seq() {
			case 10: // only its start is on the disk
				b.erase(r)
				copy(r.data[headerBytes:], old[headerBytes:])
			case 11: // only its end
				b.erase(r)
				copy(r.data, old[:len(old)-checksumBytes])
			}
		}
		return data
	})
	f.supervise(false, func(stream *journal.Journal) { f.wantErased(stream, 10, 11) })
}

func TestACompressedStreamIsErasedByTheServer(t *testing.T) {
	f := newFolder(t)
	f.serve(func(*journal.Journal) {
		conn := must(nats.Connect(f.url))
		defer conn.Close()
		stream := f.open(conn)
		settings := stream.Stream.CachedInfo().Config
		settings.Compression = jetstream.S2Compression
		must(must(jetstream.New(conn)).UpdateStream(t.Context(), settings))
		before := must(os.Stat(f.path("msgs/1.blk")))
		check(stream.Erase(t.Context(), "s", "test", 10))
		if os.SameFile(before, must(os.Stat(f.path("msgs/1.blk")))) {
			t.Error("the block was changed in place, under a server that may be compressing it")
		}
		f.wantErased(stream, 10)
	})
}

func TestTheEraserWorksWithEachKindOfCredentials(t *testing.T) {
	key := must(nkeys.CreateUser())
	public := must(key.PublicKey())
	for name, c := range map[string]struct {
		access Access
		login  nats.Option
	}{
		"token":    {Access{Token: "secret"}, nats.Token("secret")},
		"password": {Access{User: "user", Password: "secret"}, nats.UserInfo("user", "secret")},
		"nkey":     {Access{NKey: public}, nats.Nkey(public, key.Sign)},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			f.config.Access = c.access
			server := must(Start(f.config))
			defer Stop(server)
			conn := must(nats.Connect(server.ClientURL(), c.login))
			defer conn.Close()
			stream := f.open(conn)
			check(stream.Erase(t.Context(), "s", "test", 10))
			f.wantErased(stream, 10)
		})
	}
}
