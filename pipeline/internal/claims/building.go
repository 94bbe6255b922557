package claims

import (
	"context"
	"time"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/pipeline/internal/briefing"
)

// A session whose indexes are being built must hold up no other. So claims pass over it, and the service waits in their place.

// build is a session in which a claim has found the indexes not whole, and no brief has been whole since.
type build struct {
	session string
	scopes  []string
	since   time.Time
	// passedOver lasts while the service waits for it.
	passedOver bool
}

// passOver has claims leave a session alone, until its index and those of some scopes are whole.
func (b *Board) passOver(id string, scopes []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.isPassedOver(id) {
		return
	}
	next := &build{session: id, scopes: scopes, since: time.Now(), passedOver: true}
	if before := b.building[id]; before != nil {
		next.since = before.since
	}
	b.building[id] = next
	b.unawaited = append(b.unawaited, next)
	b.signal()
}

// isPassedOver is called with the lock held.
func (b *Board) isPassedOver(id string) bool {
	return b.building[id] != nil && b.building[id].passedOver
}

func (b *Board) takeUnawaited() []*build {
	b.mu.Lock()
	defer b.mu.Unlock()
	builds := b.unawaited
	b.unawaited = nil
	return builds
}

// awaitBuild lets claims try a session again, once it is built or its tasks have waited long enough.
func (s *Service) awaitBuild(ctx context.Context, awaited *build) {
	patient, cancel := context.WithDeadline(ctx, awaited.since.Add(briefing.BuildPatience))
	defer cancel()
	if s.Sessions.Await(patient, journal.Position{}, awaited.session, awaited.scopes).Err(awaited.session) != nil {
		pause(ctx, dutyPause) // or claims would spin on a session that cannot be read
	}
	s.Board.mu.Lock()
	defer s.Board.mu.Unlock()
	awaited.passedOver = false
}

// hasWaitedEnough reports whether a session's tasks go out with degraded briefs, rather than wait any longer.
func (b *Board) hasWaitedEnough(id string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.building[id] != nil && time.Since(b.building[id].since) >= briefing.BuildPatience
}

func (b *Board) built(id string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.building, id)
}
