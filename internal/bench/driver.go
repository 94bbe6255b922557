package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// window is how many publishes are unacknowledged at once.
	window = 200
	// patience ends a run whose worker has stopped answering.
	patience = 2 * time.Minute
)

var degradedMark = []byte(`"degraded":true`)

// driver is an orchestrator that only counts and times.
type driver struct {
	*process
	conn     *nats.Conn
	js       jetstream.JetStream
	readies  *nats.Subscription
	degraded int
}

type outgoing struct {
	subject string
	body    []byte
}

func encode(subject string, value any) outgoing {
	body, _ := json.Marshal(value) // these types always can be
	return outgoing{subject, body}
}

// drive starts a process and connects to it.
func (b *bench) drive(ctx context.Context, argv []string, sync, data string) (*driver, error) {
	p, err := b.start(ctx, argv, sync, data)
	if err != nil {
		return nil, err
	}
	d, err := connect(p)
	if err == nil {
		d.readies, err = d.conn.SubscribeSync("task.ready.*")
	}
	if err == nil {
		err = errors.Join(d.readies.SetPendingLimits(-1, -1), d.conn.Flush())
	}
	if err != nil {
		p.kill()
		return nil, err
	}
	return d, nil
}

func connect(p *process) (d *driver, err error) {
	d = &driver{process: p}
	if d.conn, err = nats.Connect(p.url, nats.NoReconnect()); err != nil {
		return nil, err
	}
	d.js, err = jetstream.New(d.conn, jetstream.WithPublishAsyncTimeout(patience))
	return d, err
}

func (d *driver) close() {
	d.conn.Close()
	d.kill()
}

func (d *driver) publish(events ...outgoing) (err error) {
	acks := make([]jetstream.PubAckFuture, window)
	for batch := range slices.Chunk(events, window) {
		for i, each := range batch {
			if acks[i], err = d.js.PublishAsync(each.subject, each.body); err != nil {
				return err
			}
		}
		for _, ack := range acks[:len(batch)] {
			select {
			case <-ack.Ok():
			case err := <-ack.Err():
				return err
			}
		}
	}
	return nil
}

func (d *driver) awaitReadies(count int) error {
	for range count {
		ready, err := d.readies.NextMsg(patience)
		if err != nil {
			return err
		}
		if bytes.Contains(ready.Data, degradedMark) {
			d.degraded++
		}
	}
	return nil
}

// rate returns the pairs a second from the first publish to the last ready event.
func (d *driver) rate(work []pair) (float64, error) {
	var events []outgoing
	for _, p := range work {
		events = append(events, encode("task.created."+p.Session, p.task()), encode("task.result."+p.Session, p.result()))
	}
	started, received := time.Now(), make(chan error, 1)
	go func() { received <- d.awaitReadies(len(work)) }()
	if err := d.publish(events...); err != nil {
		return 0, err
	}
	err := <-received
	return float64(len(work)) / time.Since(started).Seconds(), err
}

// roundTrip times a result and then a task, up to the task's ready event.
func (d *driver) roundTrip(p pair) (time.Duration, error) {
	result := p.result()
	result.TaskID = "before-" + p.ID
	first, second := encode("task.result."+p.Session, result), encode("task.created."+p.Session, p.task())
	started := time.Now()
	if err := errors.Join(d.publish(first), d.publish(second)); err != nil {
		return 0, err
	}
	err := d.awaitReadies(1)
	return time.Since(started), err
}

// latency is a set of waits.
type latency []time.Duration

func (d *driver) latency(work []pair) (waits latency, err error) {
	waits = make(latency, len(work))
	for i := 0; i < len(work) && err == nil; i++ {
		waits[i], err = d.roundTrip(work[i])
	}
	return waits, err
}

// milliseconds returns a percentile.
func (l latency) milliseconds(percent int) float64 {
	return slices.Sorted(slices.Values(l))[(len(l)-1)*percent/100].Seconds() * 1000
}
