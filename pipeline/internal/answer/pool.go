package answer

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
)

const (
	// maxActive bounds the inputs being handled. Beyond it they wait in the stream, where no deadline runs.
	maxActive = 128
	// A session is stalled once none of its inputs has finished for stalledAfter. Only stalledShare of them then count
	// as active, so that it cannot fill every place. One that is merely busy gets no more: that would only add load.
	stalledAfter = 200 * time.Millisecond
	stalledShare = 8
	// maxHeld and maxHeldBytes bound the inputs held, stalled sessions' included.
	maxHeld      = 4096
	maxHeldBytes = 64 << 20
	// Inputs that have stepped aside to wait are not active, and may take half of that.
	maxAside      = maxHeld / 2
	maxAsideBytes = maxHeldBytes / 2
)

// ErrBusy hands an input back, because too many are waiting already.
var ErrBusy = errors.New("too many inputs are waiting")

// Delivery is an input that is being answered.
type Delivery struct {
	*inbound.Event
	// ReleasedAt is set for a task that was acknowledged to wait. It is how far the stream had been read when that ended.
	ReleasedAt journal.Position
	// HasRival says that another worker's answer to it may be under way.
	HasRival bool
	// UnansweredAt, if set, is a time at which the input is known to have had no answer. A recent one saves looking.
	UnansweredAt time.Time
	*Place
}

// IsReleased reports a task that is due its answer after a wait.
func (d Delivery) IsReleased() bool { return d.ReleasedAt.Seq > 0 }

// Pool answers a bounded number of inputs at once, fairly among their sessions.
type Pool struct {
	settle func(working, taking context.Context, d Delivery) error
	// entrance lets one input at a time wait for a place, and freed tells it that there may be one.
	entrance *semaphore.Weighted
	freed    chan struct{}

	mu       sync.Mutex
	sessions map[string]*share
	// held counts every input, and aside those that have stepped aside.
	held, aside share
	// slow counts each session's inputs that have stepped aside in a wait.
	slow map[string]int
}

// share counts some of a pool's inputs.
type share struct {
	inputs, bytes int
	movedAt       time.Time
}

// Place is an input's place in its pool.
type Place struct {
	pool    *Pool
	session string
	bytes   int
	// share is the one that counts it: its session's, or that of the inputs that have stepped aside.
	share *share
}

// NewPool returns a pool whose inputs are answered by settle, within working. An error of settle asks for another try.
func NewPool(settle func(working, taking context.Context, d Delivery) error) *Pool {
	return &Pool{settle: settle, entrance: semaphore.NewWeighted(1), freed: make(chan struct{}, 1), sessions: map[string]*share{}, slow: map[string]int{}}
}

// Admit waits for a place, and returns the function that then answers the input. It must be called once.
func (p *Pool) Admit(taking context.Context, d Delivery) (settle func(working context.Context) error, err error) {
	d.Place = &Place{pool: p, session: d.Session, bytes: len(d.Data)}
	if err := d.enter(taking); err != nil {
		return nil, err
	}
	return func(working context.Context) error {
		defer d.leave()
		return p.settle(working, taking, d)
	}, nil
}

func (pl *Place) enter(ctx context.Context) error {
	p := pl.pool
	if err := p.entrance.Acquire(ctx, 1); err != nil {
		return err
	}
	defer p.entrance.Release(1)
	return pl.becomeActive(ctx)
}

func (pl *Place) becomeActive(ctx context.Context) error {
	for !pl.tryBecomeActive() {
		select {
		case <-pl.pool.freed:
		case <-time.After(stalledAfter / 4):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (pl *Place) tryBecomeActive() bool {
	p := pl.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	isNew := pl.share == nil
	if isNew && (p.held.inputs >= maxHeld || p.held.bytes >= maxHeldBytes) {
		return false
	}
	if p.held.inputs-p.aside.inputs >= maxActive && p.active() >= maxActive {
		return false
	}
	if isNew {
		p.held.add(1, pl.bytes)
	}
	if p.sessions[pl.session] == nil {
		p.sessions[pl.session] = &share{movedAt: time.Now()}
	}
	pl.moveTo(p.sessions[pl.session])
	return true
}

func (p *Pool) active() (inputs int) {
	stalledSince := time.Now().Add(-stalledAfter)
	for _, each := range p.sessions {
		if each.movedAt.Before(stalledSince) {
			inputs += min(each.inputs, stalledShare)
		} else {
			inputs += each.inputs
		}
	}
	return inputs
}

// StepAside gives the place to another input, before a long wait. It reports false if too many have done so.
func (pl *Place) StepAside() bool {
	p := pl.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if pl.share == &p.aside {
		return true
	}
	if p.aside.inputs >= maxAside || p.aside.bytes >= maxAsideBytes {
		return false
	}
	pl.moveTo(&p.aside)
	return true
}

// Wait runs a wait that may be long. The input steps aside if it is, and waits for a place again afterwards, so that those
// who waited together do not all start at once. It returns [ErrBusy], and ends the wait, if too many have stepped aside.
func (pl *Place) Wait(ctx context.Context, wait func(context.Context)) error {
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	steppedAside := make(chan bool, 1)
	patience := stalledAfter
	if pl.countSlow(0) > 0 { // it would only wait for the same thing
		patience = time.Millisecond
	}
	long := time.AfterFunc(patience, func() {
		aside := pl.StepAside()
		if aside {
			pl.countSlow(1)
		} else {
			stop()
		}
		steppedAside <- aside
	})
	wait(waiting)
	switch {
	case long.Stop():
		return nil
	case <-steppedAside:
		pl.countSlow(-1)
		return pl.enter(ctx)
	}
	return ErrBusy
}

func (pl *Place) countSlow(change int) (inputs int) {
	p := pl.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.slow[pl.session] += change
	if p.slow[pl.session] == 0 {
		delete(p.slow, pl.session)
	}
	return p.slow[pl.session]
}

func (pl *Place) leave() {
	pl.pool.mu.Lock()
	defer pl.pool.mu.Unlock()
	pl.pool.held.add(-1, -pl.bytes)
	pl.moveTo(nil)
}

// moveTo is called with the pool's lock held.
func (pl *Place) moveTo(to *share) {
	p, from := pl.pool, pl.share
	pl.share = to
	if to != nil {
		to.add(1, pl.bytes)
	}
	if from == nil {
		return
	}
	from.add(-1, -pl.bytes)
	from.movedAt = time.Now()
	if from.inputs == 0 && from != &p.aside {
		delete(p.sessions, pl.session)
	}
	select {
	case p.freed <- struct{}{}:
	default:
	}
}

func (s *share) add(inputs, bytes int) {
	s.inputs += inputs
	s.bytes += bytes
}
