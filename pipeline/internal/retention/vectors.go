package retention

import (
	"context"
	"fmt"

	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
)

// eraseVectors removes the vectors of what a forget names, since much of a text can be worked out from its vector.
// The cache goes by id alone: a result's vector holds its task's subject, and a vector erased needlessly is made again.
func (m *Manager) eraseVectors(ctx context.Context, d answer.Delivery, forget event.Forget) error {
	if err := m.Vectors.Erase(ctx, d.Session, forget.ID); err != nil {
		return fmt.Errorf("erase cached vectors: %w", err)
	}
	if m.Semantic != nil {
		return m.Semantic.Erase(ctx, d.Session, event.Key{Kind: forget.Kind, ID: forget.ID}, d.Seq)
	}
	return nil
}
