package inspector

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"html/template"
	"math"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

// maxMarks keeps a long text from becoming more elements than a browser lays out quickly.
const maxMarks = 2000

// templates are parsed for the first visitor, so a worker that has none never pays for them.
var templates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(template.FuncMap{
		"ago":      func(at time.Time) string { return formatAge(time.Since(at)) },
		"utc":      func(at time.Time) string { return at.UTC().Format(time.RFC3339) },
		"duration": formatDuration,
		"number":   func(n int) string { return humanize.Comma(int64(n)) },
		"percent":  func(score float64) int { return int(math.Round(score * 100)) },
		"share":    func(part, whole int) int { return min(100*part/max(whole, 1), 100) },
		"shorten":  shorten,
		"marked":   marked,
	}).ParseFS(files, "templates/layout.html", "templates/parts.html"))
	pages := map[string]*template.Template{}
	for _, name := range []string{"overview", "session", "brief", "try", "document", "login", "error"} {
		pages[name] = template.Must(template.Must(shared.Clone()).ParseFS(files, "templates/"+name+".html"))
	}
	return pages
})

func (i *inspector) render(w http.ResponseWriter, status int, name string, page any) {
	frame := struct {
		Namespace subject.Namespace
		Name      string
		Page      any
	}{i.Namespace, name, page}
	if status == http.StatusUnauthorized {
		frame.Namespace = ""
	}
	var out bytes.Buffer
	if err := templates()[name].ExecuteTemplate(&out, "layout.html", frame); err != nil {
		http.Error(w, "The page could not be laid out: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	// A visitor who stops reading must not keep one of the few places.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(pageTimeout))
	w.WriteHeader(status)
	_, _ = out.WriteTo(w) // the visitor has gone
}

func (i *inspector) renderError(w http.ResponseWriter, err error) {
	p, worded := errors.AsType[problem](err)
	switch {
	case worded:
	case errors.Is(err, context.DeadlineExceeded):
		p = problem{http.StatusGatewayTimeout, "The worker or its NATS server is too busy to answer. Try again."}
	default:
		p = problem{http.StatusServiceUnavailable, fmt.Sprintf("The events cannot be read at the moment (%v). Try again.", err)}
	}
	i.render(w, p.Status, "error", p)
}

func formatDuration(d time.Duration) string {
	switch {
	case d < 10*time.Millisecond:
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return d.Round(time.Second).String()
}

// formatAge has no seconds, so that a list in which nothing happens stays still.
func formatAge(age time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case age < time.Minute:
		return "just now"
	case age < time.Hour:
		return fmt.Sprintf("%d min ago", age/time.Minute)
	case age < 2*day:
		return fmt.Sprintf("%d h ago", age/time.Hour)
	}
	return fmt.Sprintf("%d days ago", age/day)
}

func shorten(runes int, text string) string {
	if utf8.RuneCountInString(text) <= runes {
		return text
	}
	return fmt.Sprintf("%.*s…", runes, text)
}

// span is a stretch of text, and the marked word after it. The template escapes both.
type span struct{ Text, Mark string }

var word = regexp.MustCompile(`[\pL\pM\pN_]+`)

// marked cuts a text at the given words, in any case, and singular or plural.
func marked(text string, words []string) (spans []span) {
	fold := func(word string) string { return strings.TrimSuffix(strings.ToLower(word), "s") }
	wanted := map[string]bool{}
	for _, w := range words {
		wanted[fold(w)] = true
	}
	done := 0
	for at := 0; len(wanted) > 0 && len(spans) < maxMarks; {
		found := word.FindStringIndex(text[at:])
		if found == nil {
			break
		}
		start, end := at+found[0], at+found[1]
		if wanted[fold(text[start:end])] {
			spans, done = append(spans, span{text[done:start], text[start:end]}), end
		}
		at = end
	}
	return append(spans, span{Text: text[done:]})
}
