package query

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// defaultListed bounds a page with details, which are read from disk.
const defaultListed = 1000

func (a *Answers) answerList(ctx context.Context, session string, body []byte) (any, error) {
	request, err := event.DecodeListRequest(body)
	if err != nil {
		return nil, err
	}
	at, err := a.Sessions.Newest(ctx, session)
	if err != nil {
		return nil, err
	}
	size := math.MaxInt
	if request.Limit != nil {
		size = *request.Limit
	}
	// Status asks this of every session, and must not open the index of one that has not changed.
	onlyCounts := size == 0 && request.Source == "" && request.IsEmpty()
	if known, _ := a.counted.Get(session); onlyCounts && known.counts != nil && known.at == at {
		return event.ListReply{Documents: []event.Listed{}, Counts: known.counts}, nil
	}
	reader, err := a.Sessions.Read(ctx, session, at)
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	documents, err := reader.Holdings(request.Source, queryOf(request.ListFilter, a.Journal.Now()))
	if err != nil {
		return nil, err
	}
	if len(request.IDs) > 0 {
		documents = withIDs(documents, request.IDs)
	}
	counts := map[string]int{}
	for _, d := range documents {
		counts[d.Kind]++
	}
	if onlyCounts {
		a.counted.Add(session, counted{at, counts})
	}
	if size == 0 {
		return event.ListReply{Documents: []event.Listed{}, Counts: counts}, nil
	}

	documents = inOrderAfter(documents, request.After)
	if request.Source == "" {
		size = min(size, defaultListed)
		for i := range documents[:min(len(documents), size)] {
			details, err := reader.Details(documents[i].Key)
			if err != nil && !errors.Is(err, search.ErrNotFound) {
				return nil, err
			}
			documents[i].Details = &details
		}
	}
	const roomForCounts = 256
	page, err := listPage(documents, size, a.MaxBytes()-roomForCounts)
	page.Counts = counts
	return page, err
}

func queryOf(filter event.ListFilter, now time.Time) (query search.Query) {
	query.Kinds, query.Tags, query.ExcludeTags = filter.Kinds, filter.Tags, filter.ExcludeTags
	// Decoding has checked both, and one that is not given reads as no time.
	query.Since, _, _ = filter.Since.Span(now)
	_, query.Until, _ = filter.Until.Span(now)
	return query
}

func withIDs(documents []event.Listed, ids []string) []event.Listed {
	slices.Sort(ids)
	return slices.DeleteFunc(documents, func(d event.Listed) bool {
		_, wanted := slices.BinarySearch(ids, d.ID)
		return !wanted
	})
}

// inOrderAfter returns the documents after a cursor, which is a kind and an id.
func inOrderAfter(documents []event.Listed, after string) []event.Listed {
	inOrder := func(a, b event.Listed) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ID, b.ID)) }
	var cursor event.Listed
	cursor.Kind, cursor.ID, _ = strings.Cut(after, "/")
	documents = slices.DeleteFunc(documents, func(d event.Listed) bool { return inOrder(d, cursor) <= 0 })
	slices.SortFunc(documents, inOrder)
	return documents
}

// listPage returns up to size documents, for as long as they fit maxBytes.
func listPage(documents []event.Listed, size, maxBytes int) (event.ListReply, error) {
	fitting, err := countFitting(documents[:min(len(documents), size)], maxBytes-len(`{"documents":[],"next":""}`))
	page := event.ListReply{Documents: append([]event.Listed{}, documents[:fitting]...)}
	if err == nil && fitting < len(documents) {
		page.Next = documents[fitting-1].Kind + "/" + documents[fitting-1].ID
	}
	return page, err
}
