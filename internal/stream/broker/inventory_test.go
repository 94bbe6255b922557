package broker

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
)

// supervise ends as a crash does if asked: the inventory is the running server's, and the summary the one from before.
func (f *folder) supervise(crash bool, use func(*journal.Journal)) {
	summary, _ := os.ReadFile(f.path("msgs/index.db"))
	supervisor := must(Supervise(f.config))
	conn := must(nats.Connect(supervisor.ClientURL()))
	defer conn.Close()
	use(f.open(conn))
	if !crash {
		supervisor.Stop()
		return
	}
	check(retry.For(f.Context(), time.Minute, func() error {
		m := &mender{stream: "TASKS", dir: f.config.Dir}
		if !m.hasCurrentInventory() {
			return errors.New("the inventory is not current")
		}
		return nil
	}))
	running := must(os.ReadFile(f.path(inventoryFile)))
	supervisor.Stop()
	f.change(inventoryFile, func([]byte) []byte { return running })
	f.change("msgs/index.db", func([]byte) []byte { return summary })
}

// newBlocks returns a folder whose stream has four blocks, each with the two events of one session.
func newBlocks(t *testing.T, crash bool) *folder {
	t.Parallel()
	f := &folder{T: t, config: Config{Listen: "127.0.0.1:0", Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}}
	f.serve(func(stream *journal.Journal) {
		config := stream.Stream.CachedInfo().Config
		config.MaxBytes = 120_000 // for blocks of 32 kB
		js := must(jetstream.New(must(nats.Connect(f.url))))
		defer js.Conn().Close()
		check(js.DeleteStream(t.Context(), config.Name))
		must(js.CreateStream(t.Context(), config))
	})
	f.supervise(crash, func(stream *journal.Journal) {
		for n := range 8 {
			must(stream.Append(t.Context(), &nats.Msg{Subject: fmt.Sprint("task.knowledge.s", n/2+1), Data: make([]byte, 12_000)}))
		}
	})
	return f
}

func TestALostBlockIsReported(t *testing.T) {
	empty := func(path string) error { return os.Truncate(path, 0) }
	halve := func(path string) error { return os.Truncate(path, must(os.Stat(path)).Size()/2) }
	for name, c := range map[string]struct {
		damage func(path string) error
		left   uint64
		crash  bool
	}{
		"emptied": {empty, 6, false}, "removed": {os.Remove, 6, false}, "cut between events": {halve, 7, false},
		"emptied after a crash": {empty, 6, true}, "removed after a crash": {os.Remove, 6, true},
	} {
		for _, number := range []int{1, 2, 4} {
			t.Run(fmt.Sprint(name, number), func(t *testing.T) {
				f := newBlocks(t, c.crash)
				check(c.damage(f.path(fmt.Sprintf("msgs/%d.blk", number))))
				for _, pieces := range []int{1, 0} { // and no more once the operator has dealt with it
					f.supervise(false, func(stream *journal.Journal) {
						if state := must(stream.Info(t.Context())).State; state.Msgs != c.left || state.LastSeq != 8 && !c.crash {
							t.Errorf("the stream counts %d events up to %d, want %d up to 8", state.Msgs, state.LastSeq, c.left)
						}
					})
					f.wantPieces(pieces)
				}
			})
		}
	}
}

// wantPieces also removes them.
func (f *folder) wantPieces(want int) {
	f.Helper()
	if got := Damaged(f.config.Dir); got != want {
		f.Errorf("%d damaged pieces, want %d", got, want)
	}
	check(os.RemoveAll(f.config.Dir + "/" + damagedFolder))
}

func TestABlockThatIsDeletedUnderTheServerIsReportedAtItsNextStart(t *testing.T) {
	f := newBlocks(t, false)
	f.supervise(false, func(*journal.Journal) { check(os.Remove(f.path("msgs/2.blk"))) })
	f.supervise(false, func(*journal.Journal) {})
	f.wantPieces(1)
}

func TestBlocksThatTheServerRemovesAreNotLost(t *testing.T) {
	for _, crash := range []bool{false, true} {
		t.Run(fmt.Sprint("crash ", crash), func(t *testing.T) {
			f := newBlocks(t, false)
			for _, remove := range []func(jetstream.Stream) error{
				func(s jetstream.Stream) error { return s.Purge(t.Context(), jetstream.WithPurgeSubject("*.*.s2")) },
				func(s jetstream.Stream) error { return s.SecureDeleteMsg(t.Context(), 7) },
				func(s jetstream.Stream) error { return s.SecureDeleteMsg(t.Context(), 8) },
				func(s jetstream.Stream) error { return s.Purge(t.Context(), jetstream.WithPurgeSequence(2)) },
				func(s jetstream.Stream) error { return s.Purge(t.Context()) },
				func(jetstream.Stream) error { return nil },
			} {
				f.supervise(crash, func(stream *journal.Journal) { check(remove(stream.Stream)) })
				f.wantPieces(0)
			}
		})
	}
}
