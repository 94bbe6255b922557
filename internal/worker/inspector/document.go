package inspector

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/worker/replay"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// maxNumberedLines keeps a long file from becoming more elements than a browser lays out quickly.
const maxNumberedLines = 20_000

type documentPage struct {
	Session string
	Key     event.Key
	// Current is nil if the session does not hold the document now, and Forgotten may then say why. Briefs may still quote it.
	Current   *event.Document
	Forgotten *forgetting
	// IsReplaced says that the version that is asked for is not the current one. Earlier is that version, if it can be shown.
	IsReplaced bool
	Earlier    *event.Document
	// State is the one that a failed result gave its task.
	State string
	// Shown is the one of those whose text is on the page, as Text or as Lines.
	Shown *event.Document
	Text  string
	Lines []line
	// Parts links to each part of a text that is too long for one page, by its number.
	Parts map[int]string
	// Task is set for a task or a result.
	Task *taskState
	// Uses comes from ready events, and Claims from the briefs that were made for claims.
	Uses, Claims list[useRow]
}

type line struct {
	Number int
	Text   string
	Marked bool
}

// useRow is a task whose brief quotes the document, or with Own, a brief of the task that the document defines.
type useRow struct {
	Task  taskRow
	Quote event.Quoted
	Own   bool
	// Earlier says that it held another version than the current one.
	Earlier bool
}

func (p documentPage) searchBox() searchBox { return searchBox{Session: p.Session} }

// IsScope reports whether the tasks of other sessions may get the document.
func (p documentPage) IsScope() bool { return strings.HasPrefix(p.Session, subject.ScopePrefix) }

// Rows returns the task's own briefs, or the other ones.
func (p documentPage) Rows(own bool) (rows []useRow) {
	for _, row := range slices.Concat(p.Uses.Rows, p.Claims.Rows) {
		if row.Own == own {
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, func(a, b useRow) int { return cmp.Compare(b.Task.At.Seq, a.Task.At.Seq) })
	return rows
}

func (i *inspector) document(r *http.Request) (any, error) {
	session, err := sessionParameter(r)
	if err != nil {
		return nil, err
	}
	page := documentPage{Session: session, Key: event.Key{Kind: cmp.Or(parameter(r, "kind"), event.KindKnowledge), ID: r.FormValue("id")}}
	stream, err := i.openStream(r.Context())
	if err != nil {
		return nil, err
	}
	if err := i.addCurrent(r, &page); err != nil {
		return nil, err
	}
	if err := i.addEarlier(r, stream, &page); err != nil {
		return nil, err
	}
	page.layOutText(r)
	if page.Key.Kind == event.KindTask || page.Key.Kind == event.KindResult {
		page.Task, _ = i.stateOf(r.Context(), session, page.Key.ID) // the page is of use without it
	}
	if page.Shown != nil && page.Shown.Failed {
		page.State, _ = i.failureAt(r.Context(), stream, session, page.Shown.Seq)
	}
	err = i.addUses(r, stream, &page)
	if err == nil && page.Current == nil && page.Forgotten == nil && page.Task == nil && len(page.Uses.Rows)+len(page.Claims.Rows) == 0 {
		return nil, notFound("The session %q has no %s with the id %.160q. The box above finds documents of every kind.", session, page.Key.Kind, page.Key.ID)
	}
	return page, err
}

func (i *inspector) addCurrent(r *http.Request, page *documentPage) error {
	number, _ := strconv.Atoi(parameter(r, "part"))
	found, err := ask[event.Document](r.Context(), i, "get", page.Session, event.GetRequest{Kind: page.Key.Kind, ID: page.Key.ID, Part: number})
	if refusal, _ := errors.AsType[problem](err); refusal.Status == http.StatusNotFound && number <= 1 {
		page.Forgotten = i.lastForget(r.Context(), page.Session, page.Key)
		return nil
	}
	if err != nil {
		return err
	}
	page.Current, page.Shown, page.Key = &found, &found, event.Key{Kind: found.Kind, ID: found.ID}
	page.Parts = map[int]string{}
	for number := 1; number <= found.Parts; number++ {
		page.Parts[number] = linkWith(r, "part", strconv.Itoa(number)) + "#text"
	}
	return nil
}

// addEarlier reads the version that is asked for: by its sequence, or as the result that answers a brief.
func (i *inspector) addEarlier(r *http.Request, stream *journal.Journal, page *documentPage) error {
	ctx := r.Context()
	asked, err := i.versionParameter(r, stream)
	if err != nil || asked == 0 || page.Current == nil || !i.hasChanged(ctx, stream, page.rowAt(asked, 0), page.Current.Seq) {
		return err
	}
	page.IsReplaced = true
	// The stream keeps a forgotten text until it is erased, but no page shows it.
	if forgotten := i.lastForget(ctx, page.Session, page.Key); forgotten != nil && forgotten.At.Seq > asked {
		page.Forgotten = forgotten
		return nil
	}
	earlier, err := replay.Version(ctx, i.replayConfig(stream, page.Session), page.Key, asked)
	if errors.Is(err, search.ErrNotFound) {
		return nil
	}
	page.Earlier = &earlier
	page.Shown = &earlier
	page.Parts = nil
	return err
}

func (p *documentPage) rowAt(seq, briefedAt uint64) hitRow {
	return hitRow{Hit: event.Hit{Kind: p.Key.Kind, ID: p.Key.ID, Seq: seq}, Session: p.Session, briefedAt: briefedAt}
}

func (i *inspector) versionParameter(r *http.Request, stream *journal.Journal) (uint64, error) {
	answering, err := seqParameter(r, "answering")
	if err != nil || answering == 0 {
		seq, seqErr := seqParameter(r, "seq")
		return seq, cmp.Or(err, seqErr)
	}
	brief, err := i.briefAt(r.Context(), stream, answering)
	if err != nil {
		return 0, err
	}
	seq, err := i.resultOf(r.Context(), stream, brief)
	if err == nil && seq == 0 {
		return 0, notFound("Attempt %d of the task %.160q has no result.", max(brief.Attempt, 1), brief.ID)
	}
	return seq, err
}

// layOutText numbers a file's lines, and marks those that are asked for. A later part does not know its first number.
func (p *documentPage) layOutText(r *http.Request) {
	if p.Shown == nil {
		return
	}
	p.Text = document.Text(*p.Shown)
	isFile := p.Key.Kind == event.KindCode || r.Form.Has("from")
	if !isFile || p.Shown.Part > 1 || strings.Count(p.Text, "\n") > maxNumberedLines {
		return
	}
	from, _ := strconv.Atoi(parameter(r, "from"))
	to, _ := strconv.Atoi(parameter(r, "to"))
	if p.IsReplaced && p.Earlier == nil {
		to = 0 // those are another version's lines
	}
	for text := range strings.Lines(p.Text) {
		number := len(p.Lines) + 1
		p.Lines = append(p.Lines, line{number, text, number >= from && number <= to})
	}
}

func (i *inspector) addUses(r *http.Request, stream *journal.Journal, page *documentPage) (err error) {
	changed := map[uint64]bool{}
	useBy := func(record journal.Record) (useRow, bool) {
		brief, ok := i.readBrief(record)
		row := useRow{Task: rowOf(brief), Own: brief.Session == page.Session && page.Key == event.Key{Kind: event.KindTask, ID: brief.ID}}
		at := slices.IndexFunc(brief.given, func(given event.Quoted) bool {
			return given.Key == page.Key && cmp.Or(given.Scope, brief.Session) == page.Session
		})
		if !ok || at < 0 {
			return row, ok && row.Own
		}
		row.Quote = brief.given[at]
		seq := row.Quote.Seq
		if _, isKnown := changed[seq]; page.Current != nil && (!isKnown || seq == 0) {
			changed[seq] = i.hasChanged(r.Context(), stream, page.rowAt(seq, record.Seq), page.Current.Seq)
		}
		row.Earlier = changed[seq]
		return row, true
	}
	subjects := document.QuotingSubjects(i.Namespace, page.Session)
	if page.Uses, err = readList(r, walk{stream: stream, filter: subjects[0]}, "uses", tasksPerPage, useBy); err != nil {
		return err
	}
	page.Claims, err = readList(r, walk{stream: stream, filter: subjects[1]}, "claims", tasksPerPage, useBy)
	return err
}
