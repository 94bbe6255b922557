package inspector

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/testbed"
)

func TestAWalkVisitsEveryEventOnceAcrossGapsAndPages(t *testing.T) {
	t.Parallel()
	conn := testbed.Connect(t, testbed.StartServer(t).ClientURL())
	js := must(jetstream.New(conn))
	must(js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "TASKS", Subjects: []string{"task.>"}, Storage: jetstream.MemoryStorage}))
	random := rand.New(rand.NewPCG(1, 2))
	var want []uint64
	for range 12 {
		for range random.IntN(2) * random.IntN(2000) {
			must(js.PublishAsync("task.ready.other", nil))
		}
		for range 1 + random.IntN(2)*random.IntN(3*windowSeqs) {
			want = append(want, must(js.Publish(t.Context(), "task.ready.s", nil)).Sequence)
		}
	}
	slices.Reverse(want)
	stream := must(journal.Find(t.Context(), conn, ""))

	for _, pageSize := range []int{1, 7, len(want)} {
		var got []uint64
		for before := uint64(0); before > 0 || got == nil; {
			w := walk{stream: stream, filter: "task.ready.s"}
			before = must(w.backwards(t.Context(), before, func(record journal.Record) bool {
				got = append(got, record.Seq)
				return len(got)%pageSize != 0
			}))
			if pageSize == len(want) && w.reads > 3*len(want) {
				t.Errorf("%d events took %d reads", len(want), w.reads)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("pages of %d: got %v, want %v", pageSize, got, want)
		}
	}

	spent, visited := walk{stream: stream, filter: "task.ready.other", reads: walkReads - 100}, 0
	rest := must(spent.backwards(t.Context(), 0, func(journal.Record) bool { visited++; return true }))
	if rest == 0 || visited > 100 {
		t.Errorf("with 100 reads left, it visited %d events and goes on from %d", visited, rest)
	}
}
