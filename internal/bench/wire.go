package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

const fewSessions = 8

// standardWork is eight sessions that each grow to 600 results.
func (b *bench) standardWork() []pair { return b.corpus.pairs("s", fewSessions, b.sized(4800)) }

// wireFigures are one process's pace on the standard work, and its latency afterwards.
type wireFigures struct {
	rate     float64
	waits    latency
	degraded int
}

func (b *bench) overTheWire(ctx context.Context, argv []string, sync string) (figures wireFigures, err error) {
	d, err := b.drive(ctx, argv, sync, "")
	if err != nil {
		return figures, err
	}
	defer d.close()
	if figures.rate, err = d.rate(b.standardWork()); err != nil {
		return figures, err
	}
	late := b.corpus[len(b.corpus)/2:].pairs("late", 1, b.sized(1000))
	for i := range late {
		late[i].Session = "s0"
	}
	figures.waits, err = d.latency(late)
	figures.degraded = d.degraded
	return figures, err
}

func (b *bench) besideRelay(ctx context.Context, sync string) (rate float64, err error) {
	relay, err := b.overTheWire(ctx, b.relay, sync)
	if err != nil {
		return 0, err
	}
	worker, err := b.overTheWire(ctx, []string{b.worker}, sync)
	if err != nil {
		return 0, err
	}
	p50, p99 := worker.waits.milliseconds(50), worker.waits.milliseconds(99)
	relay50, relay99 := relay.waits.milliseconds(50), relay.waits.milliseconds(99)
	b.report("relay, over the wire", "%6.0f pairs/s; idle p50 %.2f ms, p99 %.2f ms", relay.rate, relay50, relay99)
	b.report("taskbrief, over the wire", "%6.0f pairs/s (%.0f%% of the relay), %d degraded; idle p50 %.2f ms (%.1fx), p99 %.2f ms (%.1fx)",
		worker.rate, 100*worker.rate/relay.rate, worker.degraded, p50, p50/relay50, p99, p99/relay99)
	return worker.rate, nil
}

func (b *bench) syncAlways(ctx context.Context) error {
	_, err := b.besideRelay(ctx, "always")
	return err
}

// manySessions runs one depth that fits the default --index-memory, and one that does not.
func (b *bench) manySessions(ctx context.Context) error {
	few, err := b.overTheWire(ctx, []string{b.worker}, "interval")
	if err != nil {
		return err
	}
	b.report("8 sessions", "%6.0f pairs/s", few.rate)
	sessions := b.sized(10_000)
	for _, pairsEach := range []int{3, 5} {
		d, err := b.drive(ctx, []string{b.worker}, "interval", "")
		if err != nil {
			return err
		}
		rate, err := d.rate(b.corpus.pairs("m", sessions, sessions*pairsEach))
		memory, descriptors := d.footprint()
		d.close()
		if err != nil {
			return err
		}
		b.report(fmt.Sprintf("%d sessions of %d pairs", sessions, pairsEach), "%6.0f pairs/s (%.0f%%), %d degraded; peak %d MiB, %d descriptors",
			rate, 100*rate/few.rate, d.degraded, memory, descriptors)
	}
	return nil
}

func (b *bench) bulk(count int) (events []outgoing) {
	for document := range b.corpus.documents(count) {
		events = append(events, encode("task.knowledge.bulk", document))
	}
	return events
}

// awaitIndexed returns once a session answers a query, and so has every document.
func (d *driver) awaitIndexed(ctx context.Context, session string) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute)
	defer cancel()
	for {
		reply, err := d.conn.RequestWithContext(ctx, "brief.search."+session, []byte(`{"query":"anything"}`))
		if err != nil || len(reply.Header) == 0 && !bytes.Contains(reply.Data, degradedMark) {
			return err
		}
	}
}

func (b *bench) rebuild(ctx context.Context) error {
	count := b.sized(20_000)
	first, err := b.drive(ctx, []string{b.worker}, "interval", "")
	if err != nil {
		return err
	}
	err = errors.Join(first.publish(b.bulk(count)...), first.awaitIndexed(ctx, "bulk"))
	first.close()
	if err := errors.Join(err, os.RemoveAll(filepath.Join(first.data, "index"))); err != nil {
		return err
	}
	second, err := b.drive(ctx, []string{b.worker}, "interval", first.data)
	if err != nil {
		return err
	}
	defer second.close()
	started := time.Now()
	if err := second.awaitIndexed(ctx, "bulk"); err != nil {
		return err
	}
	rate := float64(count) / time.Since(started).Seconds()

	peer, err := b.newBleve()
	if err != nil {
		return err
	}
	defer peer.Close()
	started = time.Now()
	if err := peer.load(b.corpus.documents(count)); err != nil {
		return err
	}
	peerRate := float64(count) / time.Since(started).Seconds()
	b.report("plain Bleve, in batches", "%6.0f documents/s", peerRate)
	b.report("taskbrief, from the stream", "%6.0f documents/s (%.1fx)", rate, rate/peerRate)
	return nil
}

func (b *bench) idle(ctx context.Context) error {
	p, err := b.start(ctx, []string{b.worker}, "always", "")
	if err != nil {
		return err
	}
	defer p.kill()
	time.Sleep(2 * time.Second)
	memory, descriptors := p.footprint()
	b.report("a new worker", "ready in %d ms; peak %d MiB, %d descriptors", p.startup.Milliseconds(), memory, descriptors)
	return nil
}
