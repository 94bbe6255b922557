package main

import (
	"context"
	"errors"
	"slices"
	"time"
)

// neighbourFigures are a quiet session's waits: alone, while another session's documents are being stored, and while
// the rest of them are being indexed.
type neighbourFigures struct {
	idle, storing, indexing latency
	degraded                int
	took                    time.Duration
}

func (b *bench) noisyNeighbour(ctx context.Context) error {
	events := b.bulk(b.sized(100_000))
	relay, err := b.besideBulkLoad(ctx, b.relay, events, false)
	if err != nil {
		return err
	}
	worker, err := b.besideBulkLoad(ctx, []string{b.worker}, events, true)
	if err != nil {
		return err
	}
	report := func(what string, waits, idle latency) {
		p99 := waits.milliseconds(99)
		b.report(what, "p50 %.2f ms, p99 %.2f ms (%.1fx)", waits.milliseconds(50), p99, p99/idle.milliseconds(99))
	}
	report("relay, idle", relay.idle, relay.idle)
	report("relay, while storing", relay.storing, relay.idle)
	report("taskbrief, idle", worker.idle, worker.idle)
	report("taskbrief, while storing", worker.storing, worker.idle)
	report("taskbrief, while indexing", worker.indexing, worker.idle)
	report("taskbrief, the whole load", slices.Concat(worker.storing, worker.indexing), worker.idle)
	b.report("the load", "%d documents searchable in %.0f s; %d briefs degraded", len(events), worker.took.Seconds(), worker.degraded)
	return nil
}

func (b *bench) besideBulkLoad(ctx context.Context, argv []string, events []outgoing, indexes bool) (figures neighbourFigures, err error) {
	d, err := b.drive(ctx, argv, "interval", "")
	if err != nil {
		return figures, err
	}
	defer d.close()
	loader, err := connect(d.process)
	if err != nil {
		return figures, err
	}
	defer loader.conn.Close()
	quiet := b.corpus.pairs("quiet", 1, b.sized(500))
	if _, err := d.latency(quiet); err != nil { // fills the session, so that it stays the same size from here on
		return figures, err
	}
	figures.idle, err = d.latencyDuring(quiet, func() error {
		time.Sleep(6 * time.Second)
		return nil
	})
	started := time.Now()
	if err == nil {
		figures.storing, err = d.latencyDuring(quiet, func() error { return loader.publish(events...) })
	}
	if err == nil && indexes {
		figures.indexing, err = d.latencyDuring(quiet, func() error { return loader.awaitIndexed(ctx, "bulk") })
	}
	figures.degraded, figures.took = d.degraded, time.Since(started)
	return figures, err
}

// latencyDuring times a pair every 10 ms, until the load returns.
func (d *driver) latencyDuring(work []pair, load func() error) (waits latency, err error) {
	loaded := make(chan error, 1)
	go func() { loaded <- load() }()
	for err == nil && (len(waits) == 0 || len(loaded) == 0) {
		time.Sleep(10 * time.Millisecond)
		var wait time.Duration
		wait, err = d.roundTrip(work[len(waits)%len(work)])
		waits = append(waits, wait)
	}
	return waits, errors.Join(err, <-loaded)
}
