package semantic

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/taskbrief/taskbrief/internal/fault"
	"github.com/taskbrief/taskbrief/internal/semantic/embed"
	"github.com/taskbrief/taskbrief/internal/semantic/vectors"
	"github.com/taskbrief/taskbrief/internal/text/clip"
)

// embedQuery returns the zero vector for a text that the model refuses.
func (e *Engine) embedQuery(ctx context.Context, p *profile, text string) (vectors.Vector, error) {
	entries := []Entry{{Key: e.keyOf(p, embed.Query, text), text: text}}
	if e.recent.fill(&entries[0]) {
		return entries[0].Vector, nil
	}
	if err := e.queries.Acquire(ctx, 1); err != nil {
		return vectors.Vector{}, err
	}
	defer e.queries.Release(1)
	started := time.Now()
	err := e.embed(ctx, p, embed.Query, entries)
	if !e.traits.InProcess {
		e.model.tripIfSilent(ctx, err, started)
	}
	return entries[0].Vector, err
}

func (e *Engine) embedDocuments(ctx context.Context, p *profile, entries []Entry) error {
	if err := e.documents.Acquire(ctx, 1); err != nil {
		return err
	}
	defer e.documents.Release(1)
	return e.embed(ctx, p, embed.Document, entries)
}

// embed fills in the entries' vectors. A text that is already on its way to the model is not sent again.
func (e *Engine) embed(ctx context.Context, p *profile, purpose embed.Purpose, entries []Entry) error {
	return e.recent.resolve(ctx, entries, func(missing []*Entry) error {
		if err := e.model.check(ctx); err != nil {
			return err
		}
		err := e.callModel(ctx, p, purpose, missing)
		if missing[0].Vector.Dimensions() > 0 {
			e.model.served.Store(true)
		}
		if err != nil && ctx.Err() == nil {
			return e.model.trip(err)
		}
		return err
	})
}

// callModel leaves without a vector a text that the model refuses, so that it does not hold up those behind it.
func (e *Engine) callModel(ctx context.Context, p *profile, purpose embed.Purpose, entries []*Entry) error {
	texts := make([]string, len(entries))
	for i, entry := range entries {
		texts[i] = entry.text
	}
	found, err := embedTexts(ctx, e.config.Model, purpose, texts)
	for i, vector := range found {
		if vector.Dimensions() != p.dimensions() {
			return fmt.Errorf("its vectors went from %d to %d dimensions", p.dimensions(), vector.Dimensions())
		}
		entries[i].Vector = vector
	}
	if len(found) > 0 && len(found) < len(entries) && mayBeTheTexts(err) {
		return e.callModel(ctx, p, purpose, entries[len(found):])
	}
	if errors.Is(err, embed.ErrRefused) || entries[0].suspect && mayBeTheTexts(err) && ctx.Err() == nil {
		if half := len(entries) / 2; half > 0 {
			if err := e.callModel(ctx, p, purpose, entries[:half]); err != nil {
				return err
			}
			return e.callModel(ctx, p, purpose, entries[half:])
		}
		// Some providers word a revoked key or an empty account as bad input.
		if _, err := embedTexts(ctx, e.config.Model, purpose, []string{probes[0].task}); err != nil {
			return err
		}
		// The refusal may quote the text, so it stays out of the log.
		e.config.Logger.Warn("the embedder refused a text, which is searched by keywords only", "bytes", len(texts[0]))
		return nil
	}
	return err
}

func mayBeTheTexts(err error) bool {
	throttled, _ := errors.AsType[embed.Throttled](err)
	return err != nil && !throttled.Busy
}

// embedTexts may return the vectors of the first texts together with an error.
func embedTexts(ctx context.Context, model embed.Model, purpose embed.Purpose, texts []string) (found []vectors.Vector, err error) {
	var floats [][]float32
	err = fault.Catch(func() (err error) {
		floats, err = model.Embed(ctx, purpose, texts)
		return err
	})
	if fault.IsPanic(err) { // every start would meet the same text again
		err = fmt.Errorf("%w: %w", embed.ErrRefused, err)
	}
	for _, values := range floats {
		vector, unusable := vectors.New(values)
		if unusable != nil {
			return nil, fmt.Errorf("%w: %w", embed.ErrRefused, unusable)
		}
		found = append(found, vector)
	}
	return found, err
}

// openingBytes is some 120 tokens. On real boards, the default model ranks tickets as well by so much as by all that it
// can read.
const openingBytes = 512

// opening returns what is embedded of a ticket. A model in the process gets only the start. That is half the work, and
// gives a query, its task and most results the same text, which is embedded once.
func (e *Engine) opening(text string) string {
	if e.traits.InProcess {
		return clip.Head(text, openingBytes)
	}
	return text
}
