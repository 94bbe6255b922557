package workspace

import (
	"context"
	"errors"

	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// A batch bounds the text that is held in memory.
const (
	batchEvents = 256
	batchBytes  = 4 << 20
)

func (p *pass) queue(ctx context.Context, input event.Input, bytes int) error {
	p.batch = append(p.batch, client.Outgoing{Session: p.config.Session, Input: input})
	p.bytes += bytes
	if len(p.batch) < batchEvents && p.bytes < batchBytes {
		return nil
	}
	return p.flush(ctx)
}

// flush stores the batch. A file that the client refuses holds up no other.
func (p *pass) flush(ctx context.Context) error {
	batch := p.batch
	p.batch, p.bytes = nil, 0
	if p.config.DryRun {
		for _, out := range batch {
			p.noteStored(out.Input)
		}
		return nil
	}
	for len(batch) > 0 {
		receipts, err := p.config.Client.PublishAll(ctx, batch, nil)
		for i, receipt := range receipts {
			if receipt.Seq != 0 {
				p.noteStored(batch[i].Input)
			}
		}
		stop, stopped := errors.AsType[*client.BulkError](err)
		if !stopped {
			return err
		}
		_, invalid := errors.AsType[*event.Error](err)
		document, isFile := batch[stop.Index].Input.(event.Knowledge)
		if !isFile || !invalid && !errors.Is(err, client.ErrTooLarge) {
			return stop.Err
		}
		p.fail(p.pathOf(event.Key{Kind: document.Kind, ID: document.ID}), stop.Err)
		var unsent []client.Outgoing
		for i, out := range batch {
			if receipts[i].Seq == 0 && i != stop.Index {
				unsent = append(unsent, out)
			}
		}
		batch = unsent
	}
	return nil
}

func (p *pass) noteStored(input event.Input) {
	switch input := input.(type) {
	case event.Knowledge:
		key := event.Key{Kind: input.Kind, ID: input.ID}
		p.held[key] = input.Hash
		p.report.Published = append(p.report.Published, key)
	case event.Forget:
		key := event.Key{Kind: input.Kind, ID: input.ID}
		delete(p.held, key)
		p.report.Forgotten = append(p.report.Forgotten, key)
	}
}
