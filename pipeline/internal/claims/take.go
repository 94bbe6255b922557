package claims

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/fault"
	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/pipeline/event"
	"github.com/taskbrief/taskbrief/pipeline/internal/answer"
	"github.com/taskbrief/taskbrief/pipeline/internal/briefing"
	"github.com/taskbrief/taskbrief/pipeline/internal/sessions"
)

const (
	// pollEvery is how often a waiting claim looks again unasked, for a task that nobody told it of.
	pollEvery = time.Second
	// A claim waits coldPatience for a session's index. Once that has not been enough, it only glances at the next ones.
	coldPatience = 2 * time.Second
	glance       = 100 * time.Millisecond
	// longestRetryDelay ends the doubling.
	longestRetryDelay = time.Hour
)

// Claim answers brief.claim, whose subject may name a session. A waiting claim ends early when taking does. It also returns the
// claim's token, if there is one.
func (s *Service) Claim(ctx, taking context.Context, sessionID string, body []byte) (reply []byte, claim string, err error) {
	request, err := readRequest(sessionID, body)
	if err != nil {
		return nil, "", err
	}
	giveUp := time.Now().Add(time.Duration(request.Wait))
	ctx, cancel := context.WithDeadline(ctx, giveUp.Add(Patience))
	defer cancel()
	if err := s.makeQueues(ctx, request); err != nil {
		return nil, "", err
	}
	for isFirst := true; ; isFirst = false {
		waiter := s.Board.await(request)
		got, err := s.takeFromShards(ctx, request, isFirst)
		left := time.Until(giveUp)
		if got.Claim == "" && err == nil && left > 0 {
			select {
			case <-waiter.woken:
			case <-time.After(min(left, pollEvery)):
			case <-taking.Done():
			}
		}
		s.Board.stopWaiting(waiter)
		if got.Claim != "" {
			s.Board.wake(got.where) // this claim may have used up the call that was meant for another task
			return got.reply, got.Claim, nil
		}
		if err != nil || left <= 0 || taking.Err() != nil {
			return []byte("{}"), "", err
		}
	}
}

// taken is a task that has been claimed. Its zero value stands for none.
type taken struct {
	Claim string
	reply []byte
	where offered
}

// take claims a task of this shard, if there is one. With fresh, it sees all that was stored before the call.
func (s *Service) take(ctx context.Context, request event.ClaimRequest, fresh bool) (taken, error) {
	newSince, err := s.newSince(ctx, request)
	if err != nil {
		return taken{}, err
	}
	patience := coldPatience
	for ctx.Err() == nil {
		key, found := s.Board.reserve(request, newSince)
		if !found {
			return taken{}, nil
		}
		got, err := s.try(ctx, key, request, fresh, patience)
		s.Board.unreserve(key)
		if errors.Is(err, sessions.ErrBuilding) {
			patience = glance
		} else if got.Claim != "" || err != nil {
			return got, err
		}
	}
	return taken{}, ctx.Err()
}

// try claims one task. It returns none if the task turns out not to be free, which the board then knows too.
func (s *Service) try(ctx context.Context, key taskKey, request event.ClaimRequest, fresh bool, patience time.Duration) (got taken, err error) {
	if err := s.taking.Acquire(ctx, 1); err != nil {
		return taken{}, err
	}
	defer s.taking.Release(1)
	wanted := briefing.Request{Sees: s.Sessions.Position(), Patience: patience, OnlyWhole: true}
	if s.Board.hasWaitedEnough(key.session) {
		wanted.Patience = coldPatience
		wanted.OnlyWhole = false
	}
	if fresh {
		if wanted.Sees, err = s.Sessions.Current(ctx, key.session); err != nil {
			return taken{}, err
		}
	}
	patient, cancel := context.WithTimeout(ctx, wanted.Patience)
	defer cancel()
	offer, err := s.refresh(patient, key, wanted.Sees)
	if err != nil {
		s.Board.passOver(key.session, nil)
		return taken{}, sessions.ErrBuilding
	}
	if s.Board.phaseOf(key) != ready {
		return taken{}, nil
	}
	err = fault.Catch(func() (err error) {
		got, err = s.claim(ctx, key, offer, request, wanted)
		return err
	})
	if fault.IsPanic(err) { // it would be first in its queue for good
		s.Logger.Error("claiming a task panicked", "session", key.session, "seq", offer.Seq, fault.Attr(err))
		err = &event.Error{Code: answer.CodeInternal, Message: "the worker failed on this task: report it with the worker's log"}
	}
	if refusal, cannotRun := errors.AsType[*event.Error](err); cannotRun {
		return taken{}, s.reject(ctx, key, offer, refusal)
	}
	return got, err
}

// claim makes the task's brief, and then stores the claim, which lists what the brief quotes.
func (s *Service) claim(ctx context.Context, key taskKey, offer session.Offer, request event.ClaimRequest, wanted briefing.Request) (taken, error) {
	stored, task, err := s.readTask(ctx, offer.Seq, offer.Attempt)
	if err != nil {
		return taken{}, err
	}
	seen := wanted.Sees.Seq
	wanted.Seq = offer.Seq
	if task, err = confine(task, request); err != nil {
		return taken{}, err
	}
	wanted.Task = task
	wanted.AsOf = s.Journal.Now()
	if len(task.Scopes) > 0 {
		wanted.Sees = journal.Position{} // their newest events may be newer than the session's
	}
	ready, fitted, err := s.brief(ctx, wanted, stored)
	if errors.Is(err, sessions.ErrBuilding) {
		s.Board.passOver(key.session, task.Scopes)
	}
	if err != nil {
		return taken{}, err
	}
	if !ready.Brief.Degraded {
		s.Board.built(key.session)
	}

	t := newToken(key.session)
	msg, err := s.claimMessage(key.session, event.ClaimEvent{
		Type: event.Claimed, TaskID: key.id, TaskSeq: offer.Seq, After: offer.LastClaim, Agent: request.Agent, Proof: t.proof(),
		Lease: event.Duration(s.Lease), MaxAttempts: cmp.Or(offer.MaxAttempts, request.MaxAttempts, 1), Delay: s.retryDelay(offer.Retries),
		Documents: document.Given(ready), Degraded: ready.Brief.Degraded,
	})
	if err != nil {
		return taken{}, err
	}
	var holds, forgotMeanwhile bool
	_, err = s.record(ctx, key.session, msg, func(state *session.State, seq uint64) {
		claim, _ := state.Claim(seq)
		t.seq = seq
		holds = claim.Proof == t.proof() && claim.End == ""
		forgotMeanwhile = state.LastForget() > seen
		s.Board.Update(key.session, state.Offer(key.id))
		if holds {
			s.Board.markOurs(seq)
		}
	})
	if err != nil || !holds {
		return taken{}, err
	}
	if forgotMeanwhile { // its report did not find this claim, so the brief must not have what it names
		wanted.Sees = journal.Position{Seq: t.seq}
		wanted.Patience = coldPatience
		wanted.OnlyWhole = false
		if _, fitted, err = s.brief(ctx, wanted, stored); err != nil {
			return taken{}, err
		}
	}
	s.Board.count(offer.Queue, "claimed")
	fitted.Claim.Claim = t.String()
	reply, err := plainjson.Marshal(fitted)
	return taken{Claim: t.String(), reply: reply, where: offered{offer.Queue, key.session}}, err
}

// claimMessage lists as many of the documents as fit: a task with thousands of dependencies must still run.
func (s *Service) claimMessage(id string, claim event.ClaimEvent) (*nats.Msg, error) {
	for {
		msg, err := jsonMessage(s.ns.Event(subject.Claim, id), fmt.Sprintf("claim.%d.%d", claim.TaskSeq, claim.After), claim)
		if err != nil || sizeOf(msg) <= s.Journal.MaxEventBytes() || len(claim.Documents) == 0 {
			return msg, err
		}
		claim.Documents = claim.Documents[:len(claim.Documents)*3/4]
	}
}

func (s *Service) brief(ctx context.Context, wanted briefing.Request, stored *inbound.Event) (ready event.Ready, reply claimReply, err error) {
	ready.Task = wanted.Task
	if ready.Brief, _, err = s.Briefer.Brief(ctx, wanted); err != nil {
		return ready, reply, err
	}
	ready.Brief.Seq = wanted.Seq
	reply, err = s.fitReply(ready, stored.OwnHeader())
	return ready, reply, err
}

// readTask returns a stored task as some attempt. An [*event.Error] says that it can never run.
func (s *Service) readTask(ctx context.Context, seq uint64, attempt int) (*inbound.Event, event.Task, error) {
	record, _, err := s.Journal.At(ctx, seq)
	if err != nil {
		return nil, event.Task{}, err
	}
	stored := inbound.Read(s.ns, record)
	task, found := inbound.As[event.Task](stored)
	if !found {
		return nil, task, &event.Error{Code: "not_found", Message: "the stream no longer holds the task: publish it again"}
	}
	if attempt == max(task.Attempt, 1) {
		return stored, task, nil
	}
	task.Attempt = attempt
	task, err = withEdits(task)
	return stored, task, err
}

// withEdits decodes an edited task again, since a ready event has its task as it was decoded.
func withEdits(task event.Task) (event.Task, error) {
	body, err := plainjson.Marshal(task)
	if err != nil {
		return task, err
	}
	return event.DecodeTask(body)
}

// retryDelay doubles with each retry that the task has had.
func (s *Service) retryDelay(retries int) event.Duration {
	delay := s.RetryDelay
	for ; retries > 0 && delay < longestRetryDelay; retries-- {
		delay = min(2*delay, longestRetryDelay)
	}
	return event.Duration(delay)
}
