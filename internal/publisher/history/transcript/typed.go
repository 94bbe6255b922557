package transcript

import (
	"regexp"
	"strings"
	"sync"
)

// injectedTags names the elements that the tools put into a user's message. Other markup may be the user's own.
const injectedTags = `system-reminder ide_opened_file ide_selection ide_diagnostics local-command-caveat local-command-stdout
	local-command-stderr command-message bash-input bash-stdout bash-stderr task-notification teammate-message
	user-prompt-submit-hook user-memory-input environment_context user_instructions user_shell_command user_action turn_aborted
	subagent_notification skill hook_prompt recommended_plugins goal_context codex_internal_context`

// injectedStarts begins the messages that a tool writes in the user's name.
var injectedStarts = []string{
	"[Request interrupted", "Caveat: The messages below", "This session is being continued from", "Stop hook feedback:",
	"# AGENTS.md instructions", "Another language model started to solve", "<image", "</image>",
}

// ideRequest follows the open files and the selection that Codex's editor extension puts before a prompt.
const ideRequest = "## My request for Codex:"

var command = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)^<command-name>/?(.*?)</command-name>\s*(?:<command-args>(.*)</command-args>)?$`)
})

// Typed returns what the user wrote of a message, without what the tool added.
func Typed(message string) string {
	if strings.Contains(message, "</") {
		for tag := range strings.FieldsSeq(injectedTags) {
			message = withoutElement(message, tag)
		}
	}
	if _, request, found := strings.Cut(message, ideRequest); found {
		message = request
	}
	message = strings.TrimSpace(message)
	for _, start := range injectedStarts {
		if strings.HasPrefix(message, start) {
			return ""
		}
	}
	if strings.HasPrefix(message, "<command-name>") {
		if parts := command().FindStringSubmatch(message); parts != nil {
			return strings.TrimSpace("/" + parts[1] + " " + parts[2])
		}
	}
	return message
}

func withoutElement(text, tag string) string {
	var kept strings.Builder
	for {
		before, rest, opened := strings.Cut(text, "<"+tag)
		_, after, closed := strings.Cut(rest, "</"+tag+">")
		if !opened || !closed {
			return kept.String() + text
		}
		kept.WriteString(before)
		text = after
	}
}
