package query

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

func (a *Answers) answerList(ctx context.Context, session string, body []byte) (any, error) {
	request, err := event.DecodeListRequest(body)
	if err != nil {
		return nil, err
	}
	at, err := a.Sessions.Newest(ctx, session)
	if err != nil {
		return nil, err
	}
	reader, err := a.Sessions.Read(ctx, session, at)
	if reader.Index != nil {
		defer reader.Release()
	}
	if err != nil {
		return nil, err
	}
	documents, err := reader.FromSource(request.Source)
	if err != nil {
		return nil, err
	}
	return listPage(documents, request.After, a.MaxBytes())
}

// listPage returns the documents after a cursor, which is a kind and an id, for as long as they fit the limit.
func listPage(documents []event.Listed, after string, limit int) (event.ListReply, error) {
	inOrder := func(a, b event.Listed) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ID, b.ID)) }
	var cursor event.Listed
	cursor.Kind, cursor.ID, _ = strings.Cut(after, "/")
	documents = slices.DeleteFunc(documents, func(d event.Listed) bool { return inOrder(d, cursor) <= 0 })
	slices.SortFunc(documents, inOrder)

	fitting, err := countFitting(documents, limit-len(`{"documents":[],"next":""}`))
	page := event.ListReply{Documents: append([]event.Listed{}, documents[:fitting]...)}
	if err == nil && fitting < len(documents) {
		page.Next = documents[fitting-1].Kind + "/" + documents[fitting-1].ID
	}
	return page, err
}
