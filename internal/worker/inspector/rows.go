package inspector

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// hitRow is a document in a list.
type hitRow struct {
	event.Hit
	// Session holds the document: the task's own, or a scope.
	Session string
	// Now describes the document as it is now. It is nil if that is not known, and Gone says that there is no such document.
	Now  *event.Details
	Gone bool
	// Reason is why it was left out of a brief.
	Reason string
	// Unsure says that the reason is from a replay that may differ from what happened.
	Unsure bool
	// IsOnlyPlace marks a file that the brief names among its places, and does not quote.
	IsOnlyPlace bool
	// Changed says that it is no longer as a past brief saw it.
	Changed bool
	// New marks a hit that the brief it is compared with did not have.
	New bool
	// State is that of a task, or the one that a failed result gave its task.
	State string
	// Scored is false for a document that no search has weighed.
	Scored bool
	// briefedAt is the sequence of the past brief that it is from, if any.
	briefedAt uint64
}

func hitRows(session string, hits []event.Hit) []hitRow {
	rows := make([]hitRow, len(hits))
	for n, hit := range hits {
		isScored := !slices.Contains([]string{viaPinned, viaDependency, viaAttempt}, hit.Via)
		rows[n] = hitRow{Hit: hit, Session: cmp.Or(hit.Scope, session), Scored: isScored}
	}
	return rows
}

func resultRow(session, task string) hitRow {
	return hitRow{Hit: event.Hit{Kind: event.KindResult, ID: task}, Session: session}
}

func listedRows(session string, documents []event.Listed) (rows []hitRow) {
	for _, d := range documents {
		if d.Details != nil {
			rows = append(rows, hitRow{Hit: event.Hit{Kind: d.Kind, ID: d.ID, Title: d.Title, Seq: d.Seq, Failed: d.Failed}, Session: session, Now: d.Details})
		}
	}
	return rows
}

func (h hitRow) key() event.Key { return event.Key{Kind: h.Kind, ID: h.ID} }

func (h hitRow) isSameDocument(other hitRow) bool {
	return h.key() == other.key() && h.Session == other.Session
}

// Link leads to the document: to the version that a past brief held, and to a chunk's lines.
func (h hitRow) Link() string {
	var version uint64
	if h.briefedAt != 0 {
		if version = h.Seq; version == 0 && h.Changed {
			version = h.briefedAt
		}
	}
	link := address("/document", "session", h.Session, "kind", h.Kind, "id", h.ID, "seq", version)
	if h.StartLine > 0 {
		link += fmt.Sprintf("&from=%d&to=%d#L%[1]d", h.StartLine, h.EndLine)
	}
	return link
}

// named returns a session's documents that have one of some ids.
func (i *inspector) named(ctx context.Context, session string, ids ...string) ([]hitRow, error) {
	reply, err := ask[event.ListReply](ctx, i, "list", session, event.ListRequest{ListFilter: event.ListFilter{IDs: ids}})
	return listedRows(session, reply.Documents), err
}

// addStandings says of each row how its document stands now, as far as the workers answer.
func (i *inspector) addStandings(ctx context.Context, lists ...[]hitRow) {
	const idsAtOnce = 100
	bySession := map[string][]*hitRow{}
	for _, rows := range lists {
		for n, row := range rows {
			if !strings.Contains(row.ID, scrub.Mask) { // which is not the document's real id
				bySession[row.Session] = append(bySession[row.Session], &rows[n])
			}
		}
	}
	for session, all := range bySession {
		for rows := range slices.Chunk(all, idsAtOnce) {
			var ids []string
			for _, row := range rows {
				ids = append(ids, row.ID)
			}
			found, err := i.named(ctx, session, ids...)
			if err != nil {
				break
			}
			for _, row := range rows {
				at := slices.IndexFunc(found, row.isSameDocument)
				if row.Gone = at < 0; !row.Gone {
					row.Now = found[at].Now
				}
			}
		}
	}
	i.addVersions(ctx, lists...)
}
