package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func notes(n int) []client.Outgoing {
	events := make([]client.Outgoing, n)
	for i := range events {
		events[i] = client.Outgoing{Session: "s", Input: event.Knowledge{ID: fmt.Sprint(i), Content: "note"}}
	}
	return events
}

func TestClientLinksNeitherBleveNorTheServer(t *testing.T) {
	deps := string(must(exec.Command("go", "list", "-deps", ".").Output()))
	if strings.Contains(deps, "bleve") || strings.Contains(deps, "nats-server") || !strings.Contains(deps, "nats.go") {
		t.Errorf("the client depends on:\n%s", deps)
	}
}

func TestKeyHoldsWithinOneSessionAndType(t *testing.T) {
	b := newBed(t).withStream(jetstream.StreamConfig{})
	const trace = "00-11111111111111111111111111111111-2222222222222222-01"
	task, key := event.Task{ID: "t", Subject: "s"}, client.WithKey("line one\r\nNats-Rollup: all")
	first := must(b.Publish(t.Context(), "a", task, key, client.WithTraceparent(trace)))
	again := must(b.Publish(t.Context(), "a", task, key))
	otherSession := must(b.Publish(t.Context(), "b", task, key))
	otherType := must(b.Publish(t.Context(), "a", event.Result{TaskID: "t"}, key))
	unkeyed := must(b.Publish(t.Context(), "a", task))
	same(t, []client.Receipt{first, again, otherSession, otherType, unkeyed},
		[]client.Receipt{{Seq: 1}, {Seq: 1, Duplicate: true}, {Seq: 2}, {Seq: 3}, {Seq: 4}})
	same(t, must(b.stream.GetMsg(t.Context(), 1)).Header.Get("traceparent"), trace)
}

func TestAReceiptNamesTheFieldsThatWillBeIgnored(t *testing.T) {
	b := newBed(t).withStream(jetstream.StreamConfig{})
	note := event.Knowledge{ID: "k", Content: strings.Repeat("long ", 20_000), Supersedes: []event.Key{{Kind: "notes", ID: "old"}}}
	receipts := must(b.PublishAll(t.Context(), []client.Outgoing{{Session: "s", Input: note}}, nil))
	for _, receipt := range append(receipts, must(b.Publish(t.Context(), "s", note))) {
		if receipt.Seq == 0 || len(receipt.Warnings) != 1 || !strings.HasPrefix(receipt.Warnings[0].Message, "supersedes item 1") {
			t.Errorf("got %+v", receipt)
		}
	}
}

func TestUnusableEventsAreNotSent(t *testing.T) {
	b := newBed(t).withStream(jetstream.StreamConfig{})
	long := strings.Repeat("x", 100_000)
	for want, out := range map[string]client.Outgoing{
		"id is missing":     {Session: "s", Input: event.Task{Subject: "s"}},
		"one subject token": {Session: "a.>", Input: event.Forget{All: true}},
		"contradicts":       {Session: "s", Input: event.Forget{All: true, SessionID: "other"}},
		"cannot publish":    {Session: "s", Input: &event.Task{ID: "t", Subject: "s"}},
		"as knowledge":      {Session: "s", Input: event.Result{TaskID: "t", Output: long}},
		"smaller parts":     {Session: "s", Input: event.Knowledge{ID: "k", Part: 2, Content: long}},
	} {
		_, err := b.PublishAll(t.Context(), append(notes(2), out), nil)
		if stop, ok := errors.AsType[*client.BulkError](err); !ok || stop.Index != 2 || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q at the third event", err, want)
		}
	}
	same(t, must(b.stream.Info(t.Context())).State.Msgs, uint64(0))
}

func TestNoStreamAndNoWorkerAreReportedAtOnce(t *testing.T) {
	b := newBed(t)
	receipt, err := b.Publish(t.Context(), "s", event.Forget{All: true})
	wantError(t, err, client.ErrNoStream)
	same(t, receipt, client.Receipt{})
	wantError(t, b.Watch(t.Context(), client.WatchConfig{}, nil), client.ErrNoStream)
	_, err = b.Status(t.Context())
	wantError(t, err, client.ErrNoWorker)
}

func TestReceiptsOfAFullStreamAreExact(t *testing.T) {
	b := newBatchingBed(t, jetstream.StreamConfig{MaxBytes: 55_000, Discard: jetstream.DiscardNew})
	events := notes(300)
	events[150].Input = event.Knowledge{Content: strings.Repeat("too much ", 5000)}
	receipts, err := b.PublishAll(t.Context(), events, nil)
	if stop, ok := errors.AsType[*client.BulkError](err); !ok || stop.Index != 150 {
		t.Fatalf("got %v", err)
	}
	stored := uint64(0)
	for i, receipt := range receipts {
		if receipt.Seq != 0 {
			stored++
			same(t, must(event.DecodeKnowledge(must(b.stream.GetMsg(t.Context(), receipt.Seq)).Data)).ID, fmt.Sprint(i))
		}
	}
	same(t, stored, must(b.stream.Info(t.Context())).State.Msgs)
	same(t, []client.Receipt{receipts[149], receipts[150], receipts[151], receipts[299]}, []client.Receipt{{Seq: 150}, {}, {Seq: 151}, {}})
}

func TestBulkKeepsOrderThroughAServerRestart(t *testing.T) {
	b := newBed(t).withStream(jetstream.StreamConfig{})
	restarted := false
	receipts := must(b.PublishAll(t.Context(), notes(500), func(stored int) {
		if stored > 200 && !restarted {
			restarted = true
			b.restart()
		}
	}))
	for i, receipt := range receipts {
		same(t, receipt.Seq, uint64(i+1))
	}
	same(t, restarted, true)
}

func newBatchingBed(t *testing.T, stream jetstream.StreamConfig) *bed {
	b := newBed(t)
	b.options.ServerName = journal.EmbeddedPrefix + "test"
	b.restart()
	testbed.Eventually(t, b.conn.Flush)
	stream.AllowAtomicPublish = true
	return b.withStream(stream)
}

func TestBulkIsStoredInBatchesWhereItCanBe(t *testing.T) {
	b := newBatchingBed(t, jetstream.StreamConfig{})
	events := notes(600)
	events[200].Key, events[201].Key = "same", "same"
	events[201].Input = events[200].Input
	restarted := false
	receipts := must(b.PublishAll(t.Context(), events, func(stored int) {
		if stored > 300 && !restarted {
			restarted = true
			b.restart()
			testbed.Eventually(t, b.conn.Flush)
		}
	}))
	same(t, receipts[201], client.Receipt{Seq: 201, Duplicate: true})
	batched := 0
	for i, receipt := range slices.Delete(receipts, 201, 202) {
		same(t, receipt, client.Receipt{Seq: uint64(i + 1)})
		if must(b.stream.GetMsg(t.Context(), receipt.Seq)).Header.Get(jetstreamext.BatchIDHeader) != "" {
			batched++
		}
	}
	same(t, batched, 600-128) // all but the window with the repeat
}

// deafening loses all that comes from the server once a batch has been sent, and then the connection.
type deafening struct {
	net.Conn
	sent, broke atomic.Bool
}

func (d *deafening) Dial(network, address string) (conn net.Conn, err error) {
	if conn, err = net.Dial(network, address); d.broke.Load() {
		return conn, err
	}
	d.Conn = conn
	return d, err
}

func (d *deafening) Write(data []byte) (int, error) {
	if bytes.Contains(data, []byte(jetstreamext.BatchCommitHeader)) {
		d.sent.Store(true)
	}
	return d.Conn.Write(data)
}

func (d *deafening) Read(data []byte) (int, error) {
	size, err := d.Conn.Read(data)
	if d.sent.Load() {
		d.broke.Store(true)
		return 0, io.EOF
	}
	return size, err
}

func TestABatchWhoseAcknowledgementIsLostIsStoredOnce(t *testing.T) {
	b := newBatchingBed(t, jetstream.StreamConfig{})
	link := &deafening{}
	c := must(client.New(b.connect(nats.SetCustomDialer(link)), client.Config{}))
	for i, receipt := range must(c.PublishAll(t.Context(), notes(50), nil)) {
		same(t, receipt.Seq, uint64(i+1))
	}
	same(t, link.broke.Load(), true)
	same(t, must(b.stream.Info(t.Context())).State.Msgs, uint64(50))
}

// misdirecting sends the first event on a connection to a subject that no stream stores.
type misdirecting struct {
	net.Conn
	done bool
}

func (m *misdirecting) Dial(network, address string) (conn net.Conn, err error) {
	m.Conn, err = net.Dial(network, address)
	return m, err
}

func (m *misdirecting) Write(data []byte) (int, error) {
	if publish := []byte("HPUB task."); !m.done && bytes.Contains(data, publish) {
		data, m.done = bytes.Replace(data, publish, []byte("HPUB lost."), 1), true
	}
	return m.Conn.Write(data)
}

func TestAnOvertakenEventIsStoredAndReported(t *testing.T) {
	b := newBed(t).withStream(jetstream.StreamConfig{})
	c := must(client.New(b.connect(nats.SetCustomDialer(&misdirecting{})), client.Config{}))
	receipts, err := c.PublishAll(t.Context(), notes(3), nil)
	same(t, receipts, []client.Receipt{{Seq: 3}, {Seq: 1}, {Seq: 2}})
	if err == nil || !strings.Contains(err.Error(), "event 1: it is stored, but after a later event") {
		t.Errorf("got %v", err)
	}
}

func TestInterruptedBulkSaysWhatIsStored(t *testing.T) {
	b := newBed(t).withStream(jetstream.StreamConfig{})
	ctx, cancel := context.WithCancel(t.Context())
	receipts, err := b.PublishAll(ctx, notes(200), func(int) { cancel() })
	wantError(t, err, context.Canceled)
	same(t, receipts[127:129], []client.Receipt{{Seq: 128}, {}})
}

func TestRetriesAreBounded(t *testing.T) {
	b := newBed(t).withStream(jetstream.StreamConfig{})
	impatient := must(client.New(b.conn, client.Config{RetryFor: 50 * time.Millisecond}))
	b.stop()
	if receipt, err := impatient.Publish(t.Context(), "s", event.Forget{All: true}); err == nil || receipt.Seq != 0 || receipt.Uncertain {
		t.Errorf("got %+v, %v, want a failure that is certain", receipt, err)
	}
}
