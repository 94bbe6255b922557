package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/clip"
	"github.com/taskbrief/taskbrief/internal/inbound"
	"github.com/taskbrief/taskbrief/internal/parts"
	"github.com/taskbrief/taskbrief/internal/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// sessionQueries lists the queries on brief.<name>.<session>. None has a side effect.
func (s *service) sessionQueries() map[string]query {
	return map[string]query{
		"enrich":    s.answerEnrich,
		"search":    sameSession(s.answerSearch),
		"get":       sameSession(s.answerGet),
		"learnings": sameSession(s.answerLearnings),
		"list":      sameSession(s.answerList),
	}
}

// sameSession keeps a query from being answered for a session that its body did not mean.
func sameSession(answer query) query {
	return func(ctx context.Context, session string, body []byte) (any, error) {
		if err := inbound.CheckQuery(session, body); err != nil {
			return nil, err
		}
		return answer(ctx, session, body)
	}
}

func (s *service) answerEnrich(ctx context.Context, session string, body []byte) (any, error) {
	input, fault := inbound.ParseBody(subject.Created, session, body)
	if fault != nil {
		return nil, fault
	}
	task := input.(event.Task)
	return fitReady(event.Ready{Task: task, Brief: s.brief(ctx, task, s.readNow())}, int(s.conn.MaxPayload()))
}

func (s *service) answerSearch(ctx context.Context, session string, body []byte) (any, error) {
	request, err := event.DecodeSearchRequest(body)
	if err != nil {
		return nil, err
	}
	sessions := s.readNow()
	defer sessions.release()
	return s.enricher.Search(ctx, sessions.open, session, request)
}

func (s *service) answerLearnings(ctx context.Context, session string, body []byte) (any, error) {
	request, err := event.DecodeLearningsRequest(body)
	if err != nil {
		return nil, err
	}
	sessions := s.readNow()
	defer sessions.release()
	return s.enricher.Learnings(ctx, sessions.open, session, request)
}

func (s *service) answerGet(ctx context.Context, session string, body []byte) (any, error) {
	request, err := event.DecodeGetRequest(body)
	if err != nil {
		return nil, err
	}
	sessions := s.readNow()
	defer sessions.release()
	searcher, err := sessions.open(ctx, session)
	if err != nil {
		return nil, err
	}
	key := event.Key{Kind: cmp.Or(request.Kind, event.KindKnowledge), ID: request.ID}
	document, err := searcher.Get(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("%s %q: %w", key.Kind, key.ID, err)
	}
	return documentPart(document, request.Part, int(s.conn.MaxPayload()))
}

// documentPart encodes a document, or one part of it if the whole is over the limit. Parts count from 1.
func documentPart(document event.Document, part, limit int) ([]byte, error) {
	document.Part = 0
	body, err := encode(document)
	if err != nil || len(body) <= limit && part <= 1 {
		return body, err
	}
	// Every part repeats a result's details, so they must leave most of it to the text.
	document.Description, document.Files = clip.Head(document.Description, limit/16), document.Files[:min(len(document.Files), limit>>14)]
	details := document
	details.Knowledge, details.Parts = event.Knowledge{}, math.MaxInt32
	ownFields, err := encode(details)
	if err != nil {
		return nil, err
	}
	pieces := []event.Knowledge{document.Knowledge}
	if len(body) > limit {
		if pieces, err = parts.Split(document.Knowledge, limit-len(ownFields)); err != nil {
			return nil, &event.Error{Code: codeTooLarge, Message: err.Error()}
		}
	}
	if part = max(part, 1); part > len(pieces) {
		return nil, fmt.Errorf("part %d of %d: %w", part, len(pieces), search.ErrNotFound)
	}
	document.Knowledge = pieces[part-1]
	document.Part, document.Parts = part, len(pieces)
	return encode(document)
}
