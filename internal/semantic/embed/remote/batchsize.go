package remote

import (
	"errors"
	"sync"
	"time"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
)

// usualRefill is how long a quota is taken to stay spent when the provider does not say. Most last a minute.
const usualRefill = 90 * time.Second

// batchSize is how many texts a request has for now. A quota may count texts or tokens, and a batch above what is left
// of it would never pass.
type batchSize struct {
	mu          sync.Mutex
	texts, most int
	// A size is kept until the quota has had time to refill: it may count requests, and then small batches waste it.
	changed time.Time
	refill  time.Duration
}

func (b *batchSize) get() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.texts
}

// adapt halves the size after a batch met a quota, and doubles it after a full one passed.
func (b *batchSize) adapt(sent int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch throttled, _ := errors.AsType[embed.Throttled](err); {
	case throttled.OverQuota && sent > 1 && time.Since(b.changed) >= b.refill:
		b.texts, b.changed, b.refill = sent/2, time.Now(), 0
		if throttled.Wait <= 0 { // nothing says when to try again, so many refusals may come of one spent quota
			b.refill = usualRefill
		}
	case err == nil && sent >= b.texts:
		b.texts, b.changed = min(2*b.texts, b.most), time.Now()
	}
}
