package mcpserver

import (
	"fmt"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/text/wording"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// describeHits lays hits out for a model. Names are quoted and passages fenced, so stored text cannot pose as a hit.
func describeHits(hits []event.Hit) string {
	blocks := make([]string, len(hits))
	for i, hit := range hits {
		heading := fmt.Sprintf("%d. %s", i+1, describeKey(event.Key{Kind: hit.Kind, ID: hit.ID}, hit.Title, hit.Scope))
		if hit.StartLine > 0 {
			heading += fmt.Sprintf(" lines=%d-%d", hit.StartLine, hit.EndLine)
		}
		if !hit.Time.IsZero() && hit.StartLine == 0 {
			heading += " date=" + hit.Time.Format(time.DateOnly)
		}
		if len(hit.Supersedes) > 0 {
			heading += fmt.Sprintf(" supersedes=%q", hit.Supersedes)
		}
		blocks[i] = fmt.Sprintf("%s relevance=%.2f\n%s", heading, hit.Score, wording.Fenced(hit.Snippet, ""))
	}
	return strings.Join(blocks, "\n\n")
}

// describeKey uses the names of get_document's arguments.
func describeKey(key event.Key, title, scope string) string {
	text := fmt.Sprintf("kind=%s id=%q", key.Kind, key.ID)
	if scope != "" {
		text += fmt.Sprintf(" scope=%q", scope)
	}
	if title != "" && title != key.ID {
		text += fmt.Sprintf(" title=%.300q", title)
	}
	return text
}

func describeWarnings(warnings []event.Warning) string {
	var out strings.Builder
	for _, warning := range warnings {
		fmt.Fprintf(&out, "\n\nWarning: %s", warning.Message)
	}
	return out.String()
}
