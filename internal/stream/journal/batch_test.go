package journal_test

import (
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
)

const burstEvents = 300

// burst appends events all at once, and lets spoil change the one in the middle. It returns what that one was told.
func burst(t *testing.T, log *journal.Journal, subject string, spoil func(*nats.Msg)) (repeated bool, err error) {
	batcher := journal.NewBatcher(log, time.Minute)
	var appending sync.WaitGroup
	for i := range burstEvents {
		id := fmt.Sprint(subject, i)
		msg := &nats.Msg{Subject: subject, Header: nats.Header{jetstream.MsgIDHeader: {id}}, Data: []byte(id)}
		log.ExpectLast(msg, "task.answered.input."+id, 0)
		appending.Go(func() {
			if i == burstEvents/2 {
				spoil(msg)
				repeated, err = batcher.Append(t.Context(), msg)
			} else if repeated, err := batcher.Append(t.Context(), msg); repeated || err != nil {
				t.Errorf("%s: repeated %v, error %v", id, repeated, err)
			}
		})
	}
	appending.Wait()
	return repeated, err
}

func countStored(t *testing.T, log *journal.Journal, subject string) (events, batched int) {
	seen := map[string]bool{}
	err := log.Scan(t.Context(), journal.Range{Subjects: []string{subject}}, func(record journal.Record) error {
		if seen[string(record.Data)] {
			return fmt.Errorf("%.40s is stored twice", record.Data)
		}
		seen[string(record.Data)] = true
		if record.Header.Get(jetstreamext.BatchIDHeader) != "" {
			batched++
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return len(seen), batched
}

func TestEachEventOfABurstLearnsItsOwnOutcome(t *testing.T) {
	plain, js := open(t, 0)
	_, _ = burst(t, plain, "task.ready.plain", func(*nats.Msg) {})
	if events, batched := countStored(t, plain, "task.ready.plain"); events != burstEvents || batched > 0 {
		t.Errorf("without batches: %d events, %d of them batched", events, batched)
	}

	log := must(journal.Open(t.Context(), js.Conn(), journal.Config{Batches: true, Logger: slog.New(slog.DiscardHandler)}))
	for name, c := range map[string]struct {
		spoil             func(*nats.Msg)
		repeated, refused bool
	}{
		"sound": {spoil: func(*nats.Msg) {}},
		"large": {spoil: func(msg *nats.Msg) {
			msg.Data = make([]byte, log.MaxEventBytes()-(&nats.Msg{Header: msg.Header}).Size())
		}},
		"repeat": {spoil: func(msg *nats.Msg) { msg.Header.Set(jetstream.MsgIDHeader, "task.ready.plain0") }, repeated: true},
		"fenced": {spoil: func(msg *nats.Msg) { log.ExpectLast(msg, "task.ready.plain", 0) }, refused: true},
	} {
		repeated, err := burst(t, log, "task.ready."+name, c.spoil)
		if repeated != c.repeated || journal.IsUnexpected(err) != c.refused || err != nil && !c.refused {
			t.Errorf("%s: repeated %v, error %v", name, repeated, err)
		}
		want := burstEvents
		if c.repeated || c.refused {
			want--
		}
		if events, _ := countStored(t, log, "task.ready."+name); events != want {
			t.Errorf("%s: %d events are stored, want %d", name, events, want)
		}
	}
	if _, batched := countStored(t, log, "task.ready.*"); batched == 0 {
		t.Error("no event was stored in a batch")
	}
}
