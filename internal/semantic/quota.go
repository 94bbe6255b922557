package semantic

import (
	"context"
	"errors"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
)

func isOverQuota(err error) bool {
	throttled, _ := errors.AsType[embed.Throttled](err)
	return throttled.OverQuota
}

// resumable keeps the vectors of the probes while a quota interrupts a measurement, which would otherwise start
// afresh and never end. It belongs to the goroutine that probes.
type resumable struct {
	embed.Model
	// done holds the vectors of each purpose's first probes.
	done [2][][]float32
}

func (r *resumable) Embed(ctx context.Context, purpose embed.Purpose, texts []string) (_ [][]float32, err error) {
	if rest := texts[len(r.done[purpose]):]; len(rest) > 0 {
		var found [][]float32
		found, err = r.Model.Embed(ctx, purpose, rest)
		r.done[purpose] = append(r.done[purpose], found...)
	}
	return r.done[purpose], err
}
