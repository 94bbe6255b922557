package enrich

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/text/filekind"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/internal/text/wording"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	viaExact = "exact"
	// maxShownFiles bounds the paths that are shown of a result.
	maxShownFiles = 12
	// minOutcomeBytes is the size below which a result, such as "Fixed in the last commit", needs its task to be understood.
	minOutcomeBytes = 60
)

// finding is a candidate whose excerpt has been read.
type finding struct {
	candidate
	excerpt search.Excerpt
	print   fingerprint
	// follows is the id of the hit that it comes with, if it was not found by itself.
	follows string
	// agent is running the task that it defines, or is an earlier result of.
	agent string
}

// hit describes a finding on the wire.
func (f finding) hit(words *wording.Locale, explain bool) event.Hit {
	hit := event.Hit{
		ID: scrub.Secrets(f.ID), Kind: f.Kind, Score: f.Score, Via: f.Via, Seq: f.excerpt.Seq, Failed: f.excerpt.Failed, Time: f.excerpt.Time, Scope: f.from.scope,
		Agent: f.agent,
	}
	switch f.Kind {
	case event.KindResult:
		hit.Title = resultTitle(words, f.ID, f.excerpt.Title, f.excerpt.Failed, f.excerpt.Status)
		hit.Files = shownFiles(f.excerpt.Files)
	case event.KindCode:
		hit.Path, hit.StartLine, hit.EndLine = hit.ID, f.excerpt.StartLine, f.excerpt.EndLine
		hit.Name, hit.Truncated = f.excerpt.Declaration.Name, f.excerpt.CutBefore || f.excerpt.CutAfter
		fallthrough
	default:
		hit.Title = cmp.Or(label(f.excerpt.Title), name(f.ID))
	}
	for _, id := range f.Supersedes {
		hit.Supersedes = append(hit.Supersedes, scrub.Secrets(id))
	}
	if explain {
		hit.Matched, hit.Signals = f.excerpt.Matched, f.Signals
	}
	return hit
}

// text is what a finding has to say: of a result, how it went before what its task was. A document may have nothing but a title.
func (f finding) text(words *wording.Locale) string {
	text := f.excerpt.Text
	if strings.TrimSpace(f.excerpt.Task) != "" {
		text = lists.JoinNonEmpty(paragraph, text, words.Asked+": "+f.excerpt.Task)
	}
	if strings.TrimSpace(text) == "" {
		return f.excerpt.Title
	}
	return text
}

// details returns the quoted lines that come before a document's text: its date, and the files that it changed.
func details(words *wording.Locale, at time.Time, files []string) (lines string) {
	if !at.IsZero() {
		lines = "> " + words.Date + ": " + at.Format(time.DateOnly) + "\n"
	}
	return lines + fileList(words, words.Files, files)
}

func fileList(words *wording.Locale, title string, files []string) string {
	if len(files) == 0 {
		return ""
	}
	var names []string
	for _, file := range shownFiles(files) {
		names = append(names, label(file))
	}
	if left := len(files) - len(names); left > 0 {
		names = append(names, fmt.Sprintf(words.MoreF, left))
	}
	return "> " + title + ": " + strings.Join(names, ", ") + "\n"
}

// shownFiles prefers source files to tests, docs and configuration, where not all can be shown.
func shownFiles(files []string) []string {
	if len(files) <= maxShownFiles {
		return files
	}
	var source, others []string
	for _, file := range files {
		if filekind.RoleOf(file) == filekind.Source {
			source = append(source, file)
		} else {
			others = append(others, file)
		}
	}
	return append(source, others...)[:maxShownFiles]
}

// fingerprint leaves out the title, as copies often differ in nothing else. But a result such as "done" says
// something only together with its task.
func (f finding) fingerprint() fingerprint {
	if strings.TrimSpace(f.excerpt.Text) == "" || f.Kind == event.KindResult && len(f.excerpt.Text) < minOutcomeBytes {
		return fingerprintOf(f.excerpt.Title + "\n" + f.excerpt.Task + "\n" + f.excerpt.Text)
	}
	return fingerprintOf(f.excerpt.Text)
}

// renderHit lays out a finding with at most keepBytes of its text.
func renderHit(words *wording.Locale, f finding, hit event.Hit, keepBytes int) entry {
	if f.Kind == event.KindCode {
		return renderCode(words, f, hit, keepBytes)
	}
	text := f.text(words)
	cut := keepBytes < len(text)
	if cut {
		text = around(text, f.excerpt.Matched, keepBytes, words.Cut)
	}
	body := details(words, f.excerpt.Time, f.presentFiles()) + fileList(words, words.Gone, f.excerpt.Gone)
	if f.Kind != event.KindResult || !strings.HasSuffix(hit.Title, ": "+text) { // a commit may say no more than its heading
		body += quote(lists.JoinNonEmpty(": ", label(f.excerpt.Role), text))
	}
	return entry{
		block:   f.block(words, hit.Title, nil, body),
		section: event.Section{Type: "hit", ID: hit.ID, Text: text, Truncated: cut || f.excerpt.Truncated},
		hit:     hit,
	}
}

// presentFiles returns those of a result's files that are not known to be gone.
func (f finding) presentFiles() []string {
	isGone := make(map[string]bool, len(f.excerpt.Gone))
	for _, file := range f.excerpt.Gone {
		isGone[file] = true
	}
	return slices.DeleteFunc(slices.Clone(f.excerpt.Files), func(file string) bool { return isGone[file] })
}

// renderCode marks each end at which a declaration is cut. Code has no date, as its time is only that of its last sync.
func renderCode(words *wording.Locale, f finding, hit event.Hit, keepBytes int) entry {
	text := f.text(words)
	cutAfter := f.excerpt.CutAfter
	if keepBytes < len(text) {
		text = head(text, keepBytes)
		cutAfter, hit.Truncated = true, true
		hit.EndLine = min(hit.EndLine, hit.StartLine+strings.Count(text, "\n"))
	}
	body := quoteCode(text, language(f.ID))
	if f.excerpt.CutBefore {
		text, body = words.Cut+"\n"+text, "> "+words.Cut+"\n"+body
	}
	if cutAfter {
		text, body = text+"\n"+words.Cut, body+"\n> "+words.Cut
	}
	var where []string
	if hit.StartLine > 0 {
		where = append(where, fmt.Sprintf(words.LinesF, hit.StartLine, hit.EndLine))
	}
	if declaration := f.excerpt.Declaration; f.excerpt.CutBefore || declaration.Parent != "" { // or else the code says it all
		where = append(where, label(declaration.FullName()))
	}
	return entry{
		block:   f.block(words, name(f.ID), where, body),
		section: event.Section{Type: "hit", ID: hit.ID, Text: text, Truncated: hit.Truncated || f.excerpt.Truncated},
		hit:     hit,
	}
}

// block puts a finding's body between its heading and its relevance.
func (f finding) block(words *wording.Locale, title string, remarks []string, body string) string {
	remarks = append(remarks, f.remarks(words)...)
	relevance := "\n> **" + words.Relevance + ": " + strconv.Itoa(int(math.Round(f.Score*100))) + "%**"
	return strings.TrimSuffix(heading(f.Kind, title, strings.Join(remarks, ", "))+body, "\n") + relevance
}

// remarks say how a finding stands, and why it is shown if its score is not the reason.
func (f finding) remarks(words *wording.Locale) (remarks []string) {
	if f.agent != "" {
		remarks = append(remarks, fmt.Sprintf(words.RunningF, name(f.agent)))
	} else if f.Kind == event.KindTask && !f.Finished {
		remarks = append(remarks, words.Unfinished)
	}
	if f.excerpt.Reopened {
		remarks = append(remarks, words.Outdated)
	}
	switch {
	case f.Via == viaExact:
		remarks = append(remarks, words.Exact)
	case f.Rewords:
		remarks = append(remarks, fmt.Sprintf(words.RewordsF, name(f.follows)))
	case f.follows != "":
		remarks = append(remarks, fmt.Sprintf(words.NamesF, name(f.follows)))
	}
	if len(f.Supersedes) > 0 {
		remarks = append(remarks, fmt.Sprintf(words.SupersedesF, name(strings.Join(f.Supersedes, ", "))))
	}
	return remarks
}

// around cuts a passage to keepBytes around the most telling word that it matched, and marks the cuts.
func around(text string, matched []string, keepBytes int, mark string) string {
	var before, after string
	if lower := strings.ToLower(text); len(matched) > 0 && len(lower) == len(text) {
		if at := strings.Index(lower, strings.ToLower(matched[0])); at > keepBytes/2 {
			text, before = tail(text, max(keepBytes, len(text)-at+keepBytes/3)), mark
		}
	}
	if len(text) > keepBytes {
		text, after = head(text, keepBytes), mark
	}
	return lists.JoinNonEmpty(" ", before, text, after)
}

// language is a fence's info string: the file's extension, if it is a plain word.
func language(file string) string {
	extension := strings.ToLower(strings.TrimPrefix(path.Ext(file), "."))
	if len(extension) > 10 || strings.Trim(extension, "abcdefghijklmnopqrstuvwxyz0123456789") != "" {
		return ""
	}
	return extension
}
