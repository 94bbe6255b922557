package claims

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// The names of the requests, after "brief.".
const (
	ClaimName = "claim"
	Heartbeat = "heartbeat"
	Result    = "result"
	Release   = "release"
)

// Requests lists them all.
var Requests = []string{ClaimName, Heartbeat, Result, Release}

// held is a claim in its session.
type held struct {
	sessionID string
	session.Claim
}

// Answer serves a [Heartbeat], a [Result] or a [Release], and returns the value to reply with.
func (s *Service) Answer(ctx context.Context, name string, body []byte) (any, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	request, err := event.DecodeReleaseRequest(body)
	if request.Claim == "" || name == Release && err != nil {
		return nil, err
	}
	h, err := s.lookUp(ctx, request.Claim)
	if err != nil {
		return nil, err
	}
	switch name {
	case Heartbeat:
		return event.HeartbeatReply{LeaseSeconds: h.Lease.Seconds()}, refusalOf(h.Claim)
	case Release:
		return struct{}{}, s.release(ctx, h, event.ClaimEvent{Delay: request.Delay})
	}
	return s.finish(ctx, h, request.Claim, body)
}

// lookUp returns a claim as of all that the stream holds, so a cancellation that has been acknowledged is never missed.
func (s *Service) lookUp(ctx context.Context, claim string) (h held, err error) {
	t, err := parseToken(claim)
	if err != nil {
		return h, err
	}
	var known bool
	err = s.Sessions.ReadStateNow(ctx, t.session, func(state *session.State) { h.Claim, known = state.Claim(t.seq) })
	h.sessionID = t.session
	switch {
	case err != nil || known && h.Proof == t.proof():
		return h, err
	case !known && h.End != "":
		return h, refusalOf(h.Claim)
	}
	return h, &event.Error{Code: event.CodeLost, Message: "no such claim has been made: claim a task, and send the token that comes with it"}
}

// refusalOf says why a claim no longer holds its task, or returns nil.
func refusalOf(claim session.Claim) error {
	lost := func(why string) error { return &event.Error{Code: event.CodeLost, Message: why} }
	switch claim.End {
	case "":
		return nil
	case session.Withdrawn:
		return &event.Error{Code: event.CodeCancelled, Message: "the task was cancelled, forgotten or published as a higher attempt: stop working on it"}
	case session.Finished:
		return lost("the claim ended with its result")
	case session.Released:
		return lost("the claim ended when its task was released")
	}
	return lost(fmt.Sprintf("the lease ended, so the task may be running elsewhere: stop, and next time send a heartbeat within every %s", claim.Lease))
}

// hearHeartbeat runs on every worker, whichever replies.
func (s *Service) hearHeartbeat(msg *nats.Msg) {
	request, _ := event.DecodeReleaseRequest(msg.Data)
	t, err := parseToken(request.Claim)
	if err != nil {
		return
	}
	s.Board.mu.Lock()
	defer s.Board.mu.Unlock()
	if e := s.Board.leased[t.seq]; e != nil && e.claim.Proof == t.proof() {
		e.heardAt = time.Now()
	}
}

// release is safe to repeat.
func (s *Service) release(ctx context.Context, h held, e event.ClaimEvent) (err error) {
	if h.End == "" {
		e.Type = event.Released
		h.Claim, err = s.endClaim(ctx, h, e)
	}
	if err != nil || h.End == session.Released {
		return err
	}
	return refusalOf(h.Claim)
}

// ReleaseUndelivered hands a task back whose claim's reply found nobody, as its agent had stopped waiting.
func (s *Service) ReleaseUndelivered(ctx context.Context, claim string) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	if h, err := s.lookUp(ctx, claim); err == nil {
		_ = s.release(ctx, h, event.ClaimEvent{Undelivered: true}) // its lease ends otherwise
	}
}

// endClaim stores a release or an expiry, and returns the claim as it then is.
func (s *Service) endClaim(ctx context.Context, h held, e event.ClaimEvent) (claim session.Claim, err error) {
	e.TaskID, e.Claim, e.Agent = h.TaskID, h.Seq, h.Agent
	msg, err := jsonMessage(s.ns.Event(subject.Claim, h.sessionID), fmt.Sprintf("%s.%d", e.Type, h.Seq), e)
	if err != nil {
		return claim, err
	}
	isNew, err := s.record(ctx, h.sessionID, msg, func(state *session.State, _ uint64) { claim, _ = state.Claim(h.Seq) })
	if isNew && string(claim.End) == e.Type {
		s.Board.count(h.Queue, e.Type)
	}
	return claim, err
}

// finish stores a claim's result. A repeat gets the first one's reply.
func (s *Service) finish(ctx context.Context, h held, claim string, body []byte) (reply event.ResultReply, err error) {
	if h.End == "" {
		if reply.Warnings, err = s.storeResult(ctx, h, body); err != nil {
			return reply, err
		}
		if h, err = s.lookUp(ctx, claim); err != nil {
			return reply, err
		}
	}
	if h.End != session.Finished {
		return reply, cmp.Or(refusalOf(h.Claim), errors.New("the result was not taken: try again"))
	}
	reply.Seq, reply.Final = h.Result, h.Final
	return reply, nil
}

func (s *Service) storeResult(ctx context.Context, h held, body []byte) ([]event.Warning, error) {
	result, err := event.DecodeClaimResult(body, h.TaskID, h.Attempt)
	if err != nil {
		return nil, err
	}
	if result.SessionID != "" && result.SessionID != h.sessionID {
		return nil, &event.Error{Code: "session_mismatch", Message: "session_id is not that of the claim's task: leave it out"}
	}
	// An agent that knows that trying again is useless says "final": true.
	mayRetry := result.Failed() && h.Attempt < h.MaxAttempts && (result.Final == nil || !*result.Final)
	result.Final = nil
	outcome := session.OutcomeOf(result).String()
	if mayRetry {
		result.Final = new(false)
		outcome = "retried"
	}
	msg := newMessage(s.ns.Event(subject.Result, h.sessionID), fmt.Sprintf("result.%d", h.Seq))
	if msg.Data, err = event.EncodeClaimResult(body, result); err != nil {
		return nil, err
	}
	msg.Header.Set(subject.ClaimHeader, strconv.FormatUint(h.Seq, 10))
	stored, err := s.recordDocument(ctx, h.sessionID, event.Key{Kind: event.KindResult, ID: h.TaskID}, msg)
	if stored {
		s.Board.count(h.Queue, outcome)
	}
	return result.Warnings, err
}
