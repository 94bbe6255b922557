package remote

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
)

// usualQuotaWait is how long a quota is taken to stay spent when the provider does not say. Most last a minute.
const usualQuotaWait = 90 * time.Second

// batchSize is how many texts a request has for now. A quota may count texts or tokens, and a batch above what is left
// of it would never pass.
type batchSize struct {
	mu          sync.Mutex
	texts, most int
	// spentUntil keeps one spent quota from halving the size again and again: it may count requests instead.
	spentUntil time.Time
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
	case throttled.OverQuota && sent > 1 && !time.Now().Before(b.spentUntil):
		b.texts, b.spentUntil = sent/2, time.Now().Add(min(cmp.Or(throttled.Wait, usualQuotaWait), usualQuotaWait))
	case err == nil && sent >= b.texts:
		b.texts = min(2*b.texts, b.most)
	}
}
