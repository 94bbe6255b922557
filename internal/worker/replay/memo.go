package replay

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/index/search"
)

// memo lets the briefs of one task share their searches, since a threshold changes only what is taken from them.
type memo map[string]*memoIndex

type memoIndex struct {
	*index.Index
	found map[string]search.Found
}

func newMemo(indexes map[string]*index.Index) memo {
	m := memo{}
	for session, ix := range indexes {
		m[session] = &memoIndex{Index: ix}
	}
	return m
}

func (m memo) open(_ context.Context, session string) (search.Searcher, error) {
	if m[session] == nil {
		return nil, fmt.Errorf("the session %q was not read", session)
	}
	return m[session], nil
}

func (m *memoIndex) Search(ctx context.Context, query search.Query) (found search.Found, err error) {
	key := fmt.Sprint(query.Kinds, query.Exclude, query.Limit, query.ExcerptBytes) // all that differs between them
	found, known := m.found[key]
	if !known {
		query.MinScore = 0
		if found, err = m.Index.Search(ctx, query); err != nil {
			return found, err
		}
		for _, matches := range [][]search.Match{found.Ranked, found.Exact} {
			for i := range matches {
				matches[i].Excerpt, matches[i].Later = once(ctx, matches[i].Excerpt), once(ctx, matches[i].Later)
			}
		}
		if m.found == nil {
			m.found = map[string]search.Found{}
		}
		m.found[key] = found
	}
	found.Ranked = slices.Clone(found.Ranked) // a brief may score them anew
	return found, nil
}

func once[T any](ctx context.Context, read func(context.Context) (T, error)) func(context.Context) (T, error) {
	if read == nil {
		return nil
	}
	first := sync.OnceValues(func() (T, error) { return read(context.WithoutCancel(ctx)) })
	return func(context.Context) (T, error) { return first() }
}
