package broker

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
)

const events = 50

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// folder is a data folder whose stream holds numbered events, and has two consumers.
type folder struct {
	*testing.T
	config Config
	// url is that of the server that serve has started.
	url string
}

func newFolder(t *testing.T) *folder {
	t.Parallel()
	f := &folder{T: t, config: Config{Listen: "127.0.0.1:0", Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}}
	f.serve(func(stream *journal.Journal) {
		for n := 1; n <= events; n++ {
			msg := &nats.Msg{Subject: "task.knowledge.s", Data: fmt.Appendf(nil, "<event %d>", n)}
			if n%2 == 0 {
				msg.Header = nats.Header{"Even": {"yes"}}
			}
			must(stream.Append(t.Context(), msg))
		}
		for _, name := range []string{"taskbrief-tasks", "agents"} {
			consumer := must(stream.Stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: name}))
			check(must(consumer.Next()).DoubleAck(t.Context()))
		}
	})
	return f
}

func (f *folder) open(conn *nats.Conn) *journal.Journal {
	return must(journal.Open(f.Context(), conn, journal.Config{Logger: f.config.Logger}))
}

func (f *folder) serve(use func(*journal.Journal)) {
	server := must(Start(f.config))
	defer Stop(server)
	f.url = server.ClientURL()
	conn := must(nats.Connect(f.url))
	defer conn.Close()
	use(f.open(conn))
}

func (f *folder) path(name string) string {
	return filepath.Join(streamsFolder(f.config.Dir), "TASKS", filepath.FromSlash(name))
}

func (f *folder) change(name string, change func([]byte) []byte) {
	check(os.WriteFile(f.path(name), change(must(os.ReadFile(f.path(name)))), 0o600))
}

func place(data []byte, n int) int { return bytes.Index(data, fmt.Appendf(nil, "<event %d>", n)) }

// lost returns the events that the stream lacks.
func (f *folder) lost(stream *journal.Journal) (lost []int) {
	for n := 1; n <= events; n++ {
		record, _, err := stream.At(f.Context(), uint64(n))
		if check(err); place(record.Data, n) < 0 {
			lost = append(lost, n)
		}
	}
	if held := must(stream.Info(f.Context())).State.Msgs; int(held) != events-len(lost) {
		f.Errorf("the server counts %d events, and gives %d", held, events-len(lost))
	}
	return lost
}

func TestDamageCostsOnlyTheEventsThatItHitAndIsReported(t *testing.T) {
	for name, c := range map[string]struct {
		damage func(data []byte)
		lost   []int
	}{
		"none":              {func([]byte) {}, nil},
		"a bit of text":     {func(data []byte) { data[place(data, 10)+2] ^= 1 }, []int{10}},
		"a bit of a length": {func(data []byte) { data[place(data, 9)+len("<event 9>")+checksumBytes+2] ^= 0x10 }, []int{10}},
		"a run of zeros":    {func(data []byte) { clear(data[place(data, 10) : place(data, 13)+2]) }, []int{10, 11, 12, 13}},
		"the first event":   {func(data []byte) { clear(data[:8]) }, []int{1}},
		"the last events":   {func(data []byte) { clear(data[place(data, 49):]) }, []int{49, 50}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			f.change("msgs/1.blk", func(data []byte) []byte { c.damage(data); return data })
			for range 2 { // it is still reported at the next start
				f.serve(func(stream *journal.Journal) {
					if got := f.lost(stream); !slices.Equal(got, c.lost) {
						t.Errorf("lost %v, want %v", got, c.lost)
					}
					if tail := must(stream.Tail(t.Context())); tail.Seq != events {
						t.Errorf("the stream ends at %d, so sequences would be used again", tail.Seq)
					}
				})
				if got, want := Damaged(f.config.Dir), min(len(c.lost), 1); got != want {
					t.Errorf("%d pieces were set aside, want %d", got, want)
				}
			}
		})
	}
}

func TestAWriteThatACrashCutShortIsNoDamage(t *testing.T) {
	f := newFolder(t)
	f.change("msgs/1.blk", func(data []byte) []byte { return append(data, data[:30]...) })
	f.serve(func(stream *journal.Journal) {
		if lost := f.lost(stream); lost != nil || Damaged(f.config.Dir) > 0 {
			t.Errorf("lost %v, and set %d pieces aside", lost, Damaged(f.config.Dir))
		}
	})
}

func TestTheWorkersConsumerCanBeMadeAgainAfterDamage(t *testing.T) {
	for _, file := range []string{"o.dat", "meta.inf"} {
		t.Run(file, func(t *testing.T) {
			f := newFolder(t)
			for _, name := range []string{"taskbrief-tasks", "agents"} {
				f.change("obs/"+name+"/"+file, func(data []byte) []byte { return data[:3] })
			}
			f.serve(func(stream *journal.Journal) {
				must(stream.CreateDurable(t.Context(), jetstream.ConsumerConfig{Durable: "taskbrief-tasks"}))
			})
			f.serve(func(stream *journal.Journal) { must(stream.Stream.Consumer(t.Context(), "taskbrief-tasks")) })
			must(os.Stat(f.path("obs/agents"))) // a user's is not ours to remove
		})
	}
}

func TestAStreamThatCannotBeOpenedIsNotTakenForNone(t *testing.T) {
	f := newFolder(t)
	f.change("meta.inf", func(data []byte) []byte { return data[:len(data)/2] })
	server, err := Start(f.config)
	if err == nil {
		Stop(server)
	}
	if err == nil || !strings.Contains(err.Error(), "from a backup") {
		t.Errorf("got %v, want a refusal with the way out", err)
	}
}

// A block's checksums depend on its stream's name, so under another name every record looks damaged.
func TestAStreamsFolderUnderAnotherNameIsNotMended(t *testing.T) {
	f := newFolder(t)
	const deleted, copied = "../.TASKS", "../TASKS.bak" // the server renames a stream that it deletes
	for _, name := range []string{deleted, copied} {
		check(os.CopyFS(f.path(name), os.DirFS(f.path(""))))
	}
	want := must(os.ReadFile(f.path("msgs/1.blk")))
	server, err := Start(f.config)
	if err != nil {
		t.Error(err)
	} else {
		Stop(server)
	}
	if got := must(os.ReadFile(f.path(copied + "/msgs/1.blk"))); !bytes.Equal(got, want) || Damaged(f.config.Dir) > 0 {
		t.Errorf("the copy has %d of %d bytes left, and %d pieces were set aside", len(got), len(want), Damaged(f.config.Dir))
	}
}

func TestAStartOverwritesWhatWasPurgedOrDeleted(t *testing.T) {
	for name, crash := range map[string]bool{"after a stop": false, "after a crash": true} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			f.supervise(crash, func(stream *journal.Journal) {
				for range 10 { // the tombstones go to a later block
					must(stream.Append(t.Context(), &nats.Msg{Subject: "task.ready.s", Data: bytes.Repeat([]byte("<event 0>"), 100_000)}))
				}
				check(stream.Purge(t.Context(), "task.knowledge.s", 2))
				check(stream.Delete(t.Context(), 10))
				check(stream.Purge(t.Context(), "task.ready.s", events+2))
			})
			for range 2 {
				f.supervise(crash, func(stream *journal.Journal) {
					if state := must(stream.Info(t.Context())).State; state.Msgs != events+5 || state.FirstSeq != 3 || state.LastSeq != events+10 {
						t.Errorf("the stream has %d events, from %d to %d", state.Msgs, state.FirstSeq, state.LastSeq)
					}
				})
			}
			data := slices.Concat(must(os.ReadFile(f.path("msgs/1.blk"))), must(os.ReadFile(f.path("msgs/2.blk"))))
			for n := 1; n <= events; n++ {
				if isKept := n > 2 && n != 10; place(data, n) >= 0 != isKept {
					t.Errorf("event %d should be in the files: %t", n, isKept)
				}
			}
			if left := bytes.Count(data, []byte("<event 0>")) / 100_000; left != 8 || Damaged(f.config.Dir) > 0 {
				t.Errorf("%d of the large events are left, and %d pieces were set aside", left, Damaged(f.config.Dir))
			}
		})
	}
}

// The failed write leaves the files as a kill does: the event is marked as removed, and not overwritten.
func TestAfterAFailedWriteTheServerStartsAgainAndFinishesItsErasure(t *testing.T) {
	f := newFolder(t)
	supervisor := must(Supervise(f.config))
	defer supervisor.Stop()
	conn := must(nats.Connect(supervisor.ClientURL(), nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond)))
	defer conn.Close()
	stream, probeInTheWay := f.open(conn), filepath.Join(f.config.Dir, "probe", "file")
	check(errors.Join(os.Mkdir(f.path("msgs/1.blk.tmp"), 0o700), os.MkdirAll(probeInTheWay, 0o700)))
	if stream.Stream.SecureDeleteMsg(t.Context(), 10) == nil {
		t.Fatal("the write did not fail")
	}
	eventually := func(state func() error) { check(retry.For(t.Context(), time.Minute, state)) }
	eventually(func() error {
		if trouble := supervisor.Health(); !errors.As(trouble, new(*os.PathError)) {
			return fmt.Errorf("it does not say that the disk refuses writes: %w", trouble)
		}
		return nil
	})

	check(os.RemoveAll(filepath.Dir(probeInTheWay)))
	eventually(func() error { _, err := stream.Tail(t.Context()); return errors.Join(err, supervisor.Health()) })
	if lost := f.lost(stream); !slices.Equal(lost, []int{10}) || place(must(os.ReadFile(f.path("msgs/1.blk"))), 10) >= 0 {
		t.Errorf("the stream lacks %v; want only 10, and its text gone", lost)
	}
	must(stream.Append(t.Context(), &nats.Msg{Subject: "task.knowledge.s"}))
}
