package inspector

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"html/template"
	"math"
	"net/http"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
)

// templates are parsed for the first visitor, so a worker that has none never pays for them.
var templates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(template.FuncMap{
		"ago":      func(at time.Time) string { return formatAge(time.Since(at)) },
		"utc":      func(at time.Time) string { return at.UTC().Format(time.RFC3339) },
		"duration": formatDuration,
		"number":   formatNumber,
		"percent":  percent,
		"share":    func(part, whole int) int { return min(100*part/max(whole, 1), 100) },
		"counted":  counted,
		"counts":   lists.Counts,
		"shorten":  shorten,
		"marked":   marked,
		"address":  address,
		"label":    stateLabel,
		"past":     func(at time.Time) bool { return !at.IsZero() && at.Before(time.Now()) },
	}).ParseFS(files, "templates/layout.html", "templates/parts.html", "templates/view.html"))
	pages := map[string]*template.Template{}
	for _, name := range []string{"overview", "session", "brief", "try", "document", "find", "waiting", "rejection", "login", "error"} {
		pages[name] = template.Must(template.Must(shared.Clone()).ParseFS(files, "templates/"+name+".html"))
	}
	return pages
})

// searchBox is what the box at the top of a page holds, and the session in which it looks first.
type searchBox struct{ Query, Session string }

func (i *inspector) render(w http.ResponseWriter, status int, name string, page any) {
	frame := struct {
		Namespace subject.Namespace
		Name      string
		Page      any
		// Admitted is false on the way in, and HasPass says that there is a way out.
		Admitted, HasPass bool
		Search            searchBox
	}{Namespace: i.Namespace, Name: name, Page: page, Admitted: status != http.StatusUnauthorized, HasPass: i.Token != ""}
	if within, ok := page.(interface{ searchBox() searchBox }); ok {
		frame.Search = within.searchBox()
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

func percent(score float64) int { return int(math.Round(score * 100)) }

// formatNumber takes an int or a uint64.
func formatNumber(number any) string {
	if count, unsigned := number.(uint64); unsigned {
		return humanize.Comma(int64(count))
	}
	count, _ := number.(int)
	return humanize.Comma(int64(count))
}

// counted writes "1 task" or "2 tasks".
func counted(count int, thing string) string {
	if count == 1 {
		return "1 " + thing
	}
	return formatNumber(count) + " " + thing + "s"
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
