package inspector

import (
	"context"
	"encoding/json"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/stream/inbound"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// storedBrief is a ready event or a claim, and where it is in the stream.
type storedBrief struct {
	event.Ready
	At      journal.Position
	Session string
	// Agent is set for a claim. Its brief then has only the documents' names, versions and scores.
	Agent string

	given []event.Quoted
	// taskStored is zero if the task's own event has not been read, or is gone.
	taskStored journal.Position
}

// readBrief returns false for any other event, and for one that no worker wrote. Of a claim's task it has only the id.
func (i *inspector) readBrief(record journal.Record) (storedBrief, bool) {
	kind, session := i.Namespace.Split(record.Subject)
	brief := storedBrief{At: record.Position, Session: session}
	if subject.CheckSession(session) != nil || record.Subject != i.Namespace.Event(kind, session) {
		return brief, false
	}
	var claim event.ClaimEvent
	switch {
	case kind == subject.Ready && json.Unmarshal(record.Data, &brief.Ready) == nil:
		brief.given = document.Given(brief.Ready)
	case kind == subject.Claim && json.Unmarshal(record.Data, &claim) == nil && claim.Type == event.Claimed:
		brief.ID = claim.TaskID
		brief.Agent = claim.Agent
		brief.Brief = briefOfClaim(claim)
		brief.given = claim.Documents
	}
	return brief, brief.ID != "" && brief.Brief.Seq != 0
}

func briefOfClaim(claim event.ClaimEvent) event.Brief {
	brief := event.Brief{Seq: claim.TaskSeq, Degraded: claim.Degraded}
	for _, given := range claim.Documents {
		list, via := &brief.Hits, ""
		switch document.Place(given.Place) {
		case document.CodePlace:
			brief.Places = append(brief.Places, event.Place{Path: given.ID, Scope: given.Scope, Score: given.Score})
			continue
		case document.Pinned:
			list, via = &brief.Pinned, viaPinned
		case document.Restored:
			list = &brief.Restored
		case document.Dependency:
			list, via = &brief.Results, viaDependency
		case document.Attempt:
			list, via = &brief.Results, viaAttempt
		}
		*list = append(*list, event.Hit{Kind: given.Kind, ID: given.ID, Scope: given.Scope, Score: given.Score, Seq: given.Seq, Via: via})
	}
	return brief
}

// briefAt also reads the task's own event.
func (i *inspector) briefAt(ctx context.Context, stream *journal.Journal, seq uint64) (storedBrief, error) {
	if seq == 0 {
		return storedBrief{}, badRequest("Name a brief by its sequence, or choose one from the overview.")
	}
	record, _, err := stream.At(ctx, seq)
	if err != nil {
		return storedBrief{}, err
	}
	brief, ok := i.readBrief(record)
	if !ok {
		return brief, notFound("The stream holds no such brief. It may have expired, or been erased.")
	}
	if record, _, err = stream.At(ctx, brief.Brief.Seq); err != nil {
		return brief, err
	}
	task, isStored := i.inputOf(record, brief.Session).(event.Task)
	if isStored {
		brief.taskStored = record.Position
		brief.AsOf = record.Time
	}
	if brief.Agent == "" {
		return brief, nil
	}
	if !isStored {
		return brief, notFound("The task of this claim has been erased.")
	}
	brief.Task = task
	return brief, nil
}

// inputOf returns nil for anything but a valid input of the session.
func (i *inspector) inputOf(record journal.Record, session string) event.Input {
	e := inbound.Read(i.Namespace, record)
	if e.Session != session {
		return nil
	}
	input, _ := e.Input()
	return input
}
