package broker

import (
	"os"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
)

func (f *folder) allowBatches() *nats.Conn {
	conn := must(nats.Connect(f.url))
	f.Cleanup(conn.Close)
	must(journal.Open(f.Context(), conn, journal.Config{Batches: true, Logger: f.config.Logger}))
	return conn
}

func TestAnErasureLeavesNoCopyInAnUnfinishedBatch(t *testing.T) {
	for name, stage := range map[string]func(*folder){
		"whose publisher died": func(f *folder) {
			header := nats.Header{jetstreamext.BatchIDHeader: {"b"}, jetstreamext.BatchSeqHeader: {"1"}}
			must(f.allowBatches().RequestMsg(&nats.Msg{Subject: "task.ready.s", Header: header, Data: []byte("<event 10>")}, time.Minute))
		},
		"that the server has given up": func(f *folder) {
			check(os.MkdirAll(f.path("batches/b/msgs"), 0o700))
			check(os.WriteFile(f.path("batches/b/msgs/1.blk"), []byte("<event 10>"), 0o600))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			f.serve(func(stream *journal.Journal) {
				stage(f)
				check(stream.Erase(t.Context(), "s", "test", 10))
				if left := must(os.ReadDir(f.path("batches"))); len(left) > 0 {
					t.Errorf("%v is still staged", left)
				}
				f.wantErased(stream, 10)
			})
		})
	}
}

func TestOnlyAServerThatSyncsEveryEventGoesOnAllowingBatches(t *testing.T) {
	f := newFolder(t)
	var epoch string
	f.serve(func(stream *journal.Journal) {
		epoch = stream.Epoch
		f.allowBatches()
	})
	for _, always := range []bool{true, false} {
		f.config.SyncAlways = always
		f.serve(func(stream *journal.Journal) {
			if allowed := stream.Stream.CachedInfo().Config.AllowAtomicPublish; allowed != always || stream.Epoch != epoch {
				t.Errorf("syncing always %t: batches allowed %t, and epoch %s became %s", always, allowed, epoch, stream.Epoch)
			}
		})
	}
}
