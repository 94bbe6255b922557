package inspector

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	tasksPerPage      = 25
	rejectionsPerPage = 5
	lineRunes         = 160
)

// list is one page of events, newest first.
type list[Row any] struct {
	Rows []Row
	// Read counts the events that were looked at.
	Read int
	// Older and Newest link to other pages, if there are any.
	Older, Newest string
}

// readList fills a page with the events that have a row. The parameter <card>-before says where in the stream it starts.
func readList[Row any](r *http.Request, w walk, card string, size int, rowOf func(journal.Record) (Row, bool)) (page list[Row], err error) {
	cursor := card + "-before"
	before, err := seqParameter(r, cursor)
	if err != nil {
		return page, err
	}
	older, err := w.backwards(r.Context(), before, func(record journal.Record) bool {
		page.Read++
		if row, ok := rowOf(record); ok {
			page.Rows = append(page.Rows, row)
		}
		return len(page.Rows) < size
	})
	if older > 0 {
		page.Older = linkWith(r, cursor, strconv.FormatUint(older, 10)) + "#" + card
	}
	if before > 0 {
		page.Newest = linkWith(r, cursor, "") + "#" + card
	}
	return page, err
}

// taskRow is what a list shows of a brief. It holds none of its long texts.
type taskRow struct {
	At                    journal.Position
	Session, ID, Title    string
	Attempt, Hits, Tokens int
	Best                  float64
	Degraded              bool
	// Agent is set for a brief that was made at a claim.
	Agent string
}

func rowOf(brief storedBrief) taskRow {
	row := taskRow{
		At: brief.At, Session: brief.Session, ID: shorten(lineRunes, brief.ID), Title: titleOf(brief.Task),
		Attempt: brief.Attempt, Hits: len(brief.Brief.Hits), Tokens: brief.Brief.Tokens, Degraded: brief.Brief.Degraded,
		Agent: brief.Agent,
	}
	for _, hit := range brief.Brief.Hits {
		row.Best = max(row.Best, hit.Score)
	}
	return row
}

func titleOf(task event.Task) string {
	return redactedLine(cmp.Or(task.Subject, task.Description))
}

// redactedLine looks at more than it shows, so that the cut does not hide a secret from the scrubber.
func redactedLine(text string) string {
	const scrubbedRunes = 4096
	return shorten(lineRunes, scrub.Secrets(shorten(scrubbedRunes, text)))
}

// activity is what lately happened in one session, or in all.
type activity struct {
	// Session is empty for all.
	Session string
	// OnlyDegraded says that the other briefs are left out.
	OnlyDegraded bool
	// Command publishes a first task. It is empty while a task might get no brief.
	Command    string
	Tasks      list[taskRow]
	Rejections list[rejectionRow]
}

func (i *inspector) readActivity(r *http.Request, session string) (a activity, err error) {
	a.Session, a.OnlyDegraded, a.Command = session, parameter(r, "only") == "degraded", i.firstCommand(cmp.Or(session, "demo"))
	stream, err := i.openStream(r.Context())
	if err != nil {
		return a, err
	}
	events := func(kind string) walk {
		return walk{stream: stream, filter: i.Namespace.Event(kind, cmp.Or(session, "*"))}
	}
	a.Tasks, err = readList(r, events(subject.Ready), "tasks", tasksPerPage, func(record journal.Record) (taskRow, bool) {
		brief, ok := i.readBrief(record)
		return rowOf(brief), ok && (brief.Brief.Degraded || !a.OnlyDegraded)
	})
	if err != nil {
		return a, err
	}
	a.Rejections, err = readList(r, events(subject.Rejected), "rejections", rejectionsPerPage, i.readRejection)
	return a, err
}

func (i *inspector) firstCommand(session string) string {
	words := slices.Concat([]string{"publisher"}, flag("nats", i.Server), flag("namespace", string(i.Namespace)), flag("js-domain", string(i.Domain)), []string{"task"}, flag("session", session))
	return strings.Join(words, " ") + ` "Fix the login page"`
}

// linkWith is the requested page with one parameter changed, or left out if its value is empty.
func linkWith(r *http.Request, name, value string) string {
	link, query := *r.URL, r.URL.Query()
	if query.Del(name); value != "" {
		query.Set(name, value)
	}
	link.RawQuery = query.Encode()
	return link.RequestURI()
}
