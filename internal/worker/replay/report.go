package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Report says what a replay found.
type Report struct {
	Session string `json:"session_id"`
	Tasks   []Task `json:"tasks"`
	// Changed counts the tasks whose documents differ from those of their stored briefs.
	Changed    int         `json:"changed"`
	Thresholds []Threshold `json:"thresholds"`
	// Notes says what could not be reproduced.
	Notes []string `json:"notes"`
}

// Task is one task's new brief, beside the one that it got.
type Task struct {
	ID      string  `json:"id"`
	Subject string  `json:"subject"`
	Seq     uint64  `json:"seq"`
	Hits    []Found `json:"hits"`
	Tokens  int     `json:"tokens"`
	// Compared says that the stream still has its ready event. Without that, the lists below are empty.
	Compared bool    `json:"compared"`
	Gained   []Found `json:"gained,omitempty"`
	Lost     []Found `json:"lost,omitempty"`
	// Gone lists what the stored brief held, and the stream does not have from before the task.
	Gone []Found `json:"gone,omitempty"`

	wasDegraded, isDegraded bool
}

// Found is a document in a brief.
type Found struct {
	event.Key
	Scope string  `json:"scope,omitempty"`
	Title string  `json:"title"`
	Score float64 `json:"score"`
}

// label names the document once: a result's title has its id already.
func (f Found) label() string {
	if f.Kind == event.KindResult && strings.Contains(f.Title, f.ID) {
		return f.Title
	}
	return f.Kind + " " + f.ID + ": " + f.Title
}

func (f Found) isAmong(others []Found) bool {
	return slices.ContainsFunc(others, func(other Found) bool { return other.Key == f.Key && other.Scope == f.Scope })
}

func foundIn(brief event.Brief) []Found {
	all := []Found{}
	for _, hit := range slices.Concat(brief.Pinned, brief.Hits, brief.Restored) {
		if f := (Found{event.Key{Kind: hit.Kind, ID: hit.ID}, hit.Scope, hit.Title, hit.Score}); !f.isAmong(all) {
			all = append(all, f)
		}
	}
	return all
}

// Threshold is what the briefs come to under one min_score.
type Threshold struct {
	MinScore float64 `json:"min_score"`
	// Hits and Tokens are means over the briefs. Empty counts those without a hit.
	Hits   float64 `json:"hits"`
	Tokens float64 `json:"tokens"`
	Empty  int     `json:"empty"`
	// DependenciesFound counts those of the Dependencies with a result that are hits when depends_on is left out.
	Dependencies      int `json:"dependencies"`
	DependenciesFound int `json:"dependencies_found"`
}

func (t *Threshold) add(brief event.Brief) {
	t.Hits, t.Tokens = t.Hits+float64(len(brief.Hits)), t.Tokens+float64(brief.Tokens)
	if len(brief.Hits) == 0 {
		t.Empty++
	}
}

func (t *Threshold) addDependencies(ids []string, brief event.Brief) {
	t.Dependencies += len(ids)
	for _, hit := range brief.Hits {
		if hit.Kind == event.KindResult && hit.Scope == "" && slices.Contains(ids, hit.ID) {
			t.DependenciesFound++
		}
	}
}

func newReport(session string, known *past) Report {
	r := Report{Session: session, Tasks: []Task{}, Notes: []string{}}
	for _, score := range []float64{0.1, 0.2, 0.3, 0.4, 0.5, 0.7} {
		r.Thresholds = append(r.Thresholds, Threshold{MinScore: score})
	}
	r.note(known.erasures, "Erasures in the session: %d. What they removed is missing from every brief here.")
	r.note(known.erasedTasks, "Tasks that are no longer in the stream, and are left out: %d.")
	return r
}

func (r *Report) note(count int, format string) {
	if count > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf(format, count))
	}
}

func (r *Report) addTask(task pastTask, brief event.Brief, stored *storedBrief, isHeld func(Found) bool) {
	t := Task{ID: task.ID, Subject: cmp.Or(task.Subject, clip.Head(task.Description, 80)), Seq: task.seq, Hits: foundIn(brief), Tokens: brief.Tokens}
	if t.isDegraded = brief.Degraded; stored != nil {
		t.Compared, t.wasDegraded = true, stored.degraded
		t.Gained = slices.DeleteFunc(slices.Clone(t.Hits), func(f Found) bool { return f.isAmong(stored.found) })
		for _, f := range stored.found {
			switch {
			case f.isAmong(t.Hits):
			case isHeld(f):
				t.Lost = append(t.Lost, f)
			default:
				t.Gone = append(t.Gone, f)
			}
		}
	}
	if len(t.Gained)+len(t.Lost) > 0 {
		r.Changed++
	}
	r.Tasks = append(r.Tasks, t)
}

func (r Report) finish() Report {
	for i := range r.Thresholds {
		r.Thresholds[i].Hits /= float64(max(len(r.Tasks), 1))
		r.Thresholds[i].Tokens /= float64(max(len(r.Tasks), 1))
	}
	count := func(counts func(Task) bool) int {
		return len(r.Tasks) - len(slices.DeleteFunc(slices.Clone(r.Tasks), counts))
	}
	r.note(count(func(t Task) bool { return !t.Compared }),
		"Tasks with nothing to compare, as their ready events have expired, were erased or are not stored yet: %d.")
	r.note(count(func(t Task) bool { return len(t.Gone) > 0 }),
		"Stored briefs with a document that was erased, was pruned as an old version of a synced file, or came just after its task: %d.")
	r.note(count(func(t Task) bool { return t.wasDegraded }), "Stored briefs that were degraded, and may differ for that reason: %d.")
	r.note(count(func(t Task) bool { return t.isDegraded }), "Briefs that are degraded here, as a search failed: %d.")
	return r
}

// maxShown bounds the changed tasks in a report's text.
const maxShown = 20

// String is the report for a person.
func (r Report) String() string {
	var out strings.Builder
	shown := 0
	for _, t := range r.Tasks {
		if len(t.Gained)+len(t.Lost) == 0 || shown == maxShown {
			continue
		}
		shown++
		fmt.Fprintln(&out, cli.Line(t.ID+": "+t.Subject))
		for i, list := range [][]Found{t.Gained, t.Lost} {
			for _, f := range list {
				fmt.Fprintf(&out, "  %c %.2f %s\n", "+-"[i], f.Score, cli.Line(f.label()))
			}
		}
	}
	if shown < r.Changed {
		fmt.Fprintf(&out, "and %d more, which --json lists\n", r.Changed-shown)
	}
	fmt.Fprintf(&out, "%d of %d briefs would change.\n\n", r.Changed, len(r.Tasks))
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MIN_SCORE\tHITS A BRIEF\tTOKENS A BRIEF\tEMPTY\tDEPENDENCIES FOUND UNNAMED")
	for _, t := range r.Thresholds {
		fmt.Fprintf(table, "%.1f\t%.1f\t%.0f\t%s\t%s\n", t.MinScore, t.Hits, t.Tokens, share(t.Empty, len(r.Tasks)), share(t.DependenciesFound, t.Dependencies))
	}
	_ = table.Flush() // a strings.Builder does not fail
	if len(r.Notes) > 0 {
		fmt.Fprintf(&out, "\n%s\n", strings.Join(r.Notes, "\n"))
	}
	return out.String()
}

func share(part, whole int) string {
	if whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%d of %d (%.0f%%)", part, whole, 100*float64(part)/float64(whole))
}
