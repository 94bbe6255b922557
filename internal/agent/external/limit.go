package external

import (
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/agent/limit"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// limitIn looks for a coding tool's own message in the plain output of a command that failed. It reads only where the tools
// write one, as the rest may be the output of a test or a model.
func limitIn(stdout, stderr string, task event.Task) *limit.Error {
	// Claude Code writes nothing else. Codex ends with it, but for a count of tokens. Gemini CLI adds a stack trace.
	messages := []string{lastLine(stdout)}
	stderr, _, _ = cutLast(stderr, "\ntokens used")
	messages = append(messages, strings.TrimPrefix(lastLine(stderr), "ERROR: "))
	if _, trace, found := cutLast(stderr, geminiPrefix); found {
		messages = append(messages, geminiPrefix+trace)
	}
	for _, message := range messages {
		line, _, _ := strings.Cut(message, "\n")
		if limit.IsToolMessage(line) && !quotes(task, line) {
			return &limit.Error{Message: clip.Head(line, maxNameBytes), Ends: limit.EndIn(message, time.Now())}
		}
	}
	return nil
}

const geminiPrefix = "Error when talking to Gemini API"

// quotes reports whether a task holds a line, which its command may then only have repeated.
func quotes(task event.Task, line string) bool {
	return strings.Contains(task.Subject+"\n"+task.Description, line) ||
		slices.ContainsFunc(task.Context, func(document event.ContextDocument) bool { return strings.Contains(document.Content, line) })
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
}

func cutLast(text, separator string) (before, after string, found bool) {
	at := strings.LastIndex(text, separator)
	if at < 0 {
		return text, "", false
	}
	return text[:at], text[at+len(separator):], true
}
