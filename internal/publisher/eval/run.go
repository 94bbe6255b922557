package eval

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/fault/retry"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// catchUpPatience is how long a freshly loaded session may give degraded briefs while it is indexed.
	catchUpPatience = 15 * time.Minute
	cleanUpTimeout  = 30 * time.Second
)

// Run is one measurement of a set.
type Run struct {
	Client *client.Client
	Set    *Set
	// Options tunes each query's search.
	Options event.Options
	// Queries is the size of the sample to ask. 0 means the measurement's default.
	Queries int
	// Progress starts a step of some size, and returns how to report on it and how to end it.
	Progress func(label string, total int) (set func(done int), finish func())
}

// Asked counts a measurement's queries, and the briefs that were degraded.
type Asked struct {
	Queries  int `json:"queries"`
	Degraded int `json:"degraded"`
}

// scratch is a throwaway session.
type scratch struct {
	client   *client.Client
	session  string
	degraded int
}

// inScratch calls measure with a new session, and forgets that afterwards, even if ctx has ended.
func (r Run) inScratch(ctx context.Context, measure func(*scratch) error) error {
	s := &scratch{client: r.Client, session: "eval-" + strings.ToLower(rand.Text()[:10])}
	// Without a worker, nothing should be published.
	if _, err := r.Client.Search(ctx, s.session, event.SearchRequest{Query: "any"}); err != nil {
		return err
	}
	err := measure(s)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	if _, failure := r.Client.Publish(ctx, s.session, event.Forget{All: true}); failure != nil {
		err = errors.Join(err, fmt.Errorf("session %s is left behind: %w", s.session, failure))
	}
	return err
}

// fill makes the session hold exactly these documents, and waits until it is indexed.
func (s *scratch) fill(ctx context.Context, documents []document, progress func(int)) error {
	events := []client.Outgoing{{Session: s.session, Input: event.Forget{All: true}}}
	for _, d := range documents {
		events = append(events, client.Outgoing{Session: s.session, Input: d.Knowledge})
	}
	if _, err := s.client.PublishAll(ctx, events, progress); err != nil {
		return err
	}
	return retry.For(ctx, catchUpPatience, func() error {
		reply, err := s.client.Search(ctx, s.session, event.SearchRequest{Query: "indexed"})
		if refusal, ok := errors.AsType[*client.QueryError](err); ok && refusal.Code == http.StatusGatewayTimeout {
			return err // the worker is still indexing
		}
		if reply.Degraded {
			return fmt.Errorf("searches are still degraded after %v: %v", catchUpPatience, reply.Warnings)
		}
		return retry.Final(err)
	})
}

// find returns the ids of the documents that a query's brief holds, best first.
func (s *scratch) find(ctx context.Context, q query, options event.Options) ([]string, error) {
	// The prefix keeps a query from hiding a document that has the same id.
	task := event.Task{ID: "query:" + q.ID, Subject: q.Subject, Description: q.Description, AutoSearch: options}
	ready, err := s.client.Enrich(ctx, s.session, task)
	if err != nil {
		return nil, fmt.Errorf("query %s: %w", q.ID, err)
	}
	if ready.Brief.Degraded {
		s.degraded++
	}
	var ids []string
	for _, hit := range ready.Brief.Hits {
		if !slices.Contains(ids, hit.ID) { // a source file may give several chunks
			ids = append(ids, hit.ID)
		}
	}
	return ids, nil
}
