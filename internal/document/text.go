package document

import (
	"fmt"
	"strings"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Text returns a document's content, or what it has instead.
func Text(document event.Document) string {
	if document.Content != "" && len(document.Messages) == 0 {
		return document.Content
	}
	var out strings.Builder
	for _, text := range []string{document.Title, document.Summary, document.Content} {
		if text != "" {
			fmt.Fprintln(&out, text)
		}
	}
	for _, message := range document.Messages {
		fmt.Fprintf(&out, "%s: %s\n", message.Role, message.Content)
	}
	return out.String()
}
