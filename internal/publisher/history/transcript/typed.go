package transcript

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// injectedTags names the elements that the tools put into a user's message. Other markup may be the user's own.
const injectedTags = `system-reminder system-note ide_opened_file ide_selection ide_diagnostics local-command-caveat local-command-stdout
	local-command-stderr command-message bash-input bash-stdout bash-stderr task-notification teammate-message cross-session-message
	agent-message fork-boilerplate remote-review remote-review-progress user-prompt-submit-hook user-memory-input wake relay
	environment_context user_instructions user_shell_command user_action turn_aborted subagent_notification skill hook_prompt
	recommended_plugins goal_context codex_internal_context codex_delegation heartbeat agent_message_board_notification
	in-app-browser-context external_codex_apps_open_page`

// injectedStarts begins the messages that a tool writes in the user's name.
var injectedStarts = []string{
	interruption, "Caveat: The messages below", "This session is being continued from", "Stop hook feedback:",
	"Another Claude session sent a message", "A peer session sent a message",
	"# AGENTS.md instructions", "Another language model started to solve", "<image", "</image>",
}

const interruption = "[Request interrupted"

var (
	command = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)^<command-name>/?(.*?)</command-name>\s*(?:<command-args>(.*)</command-args>)?$`)
	})
	// pasteTag matches the tags around a paste. What stands between them is the user's.
	pasteTag = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`</?pasted_content(?: [^<>\n]*)?>\n?`) })
	// editorHeading matches the start of what Codex's app and its editor extension put before a prompt.
	editorHeading = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?im)\A\s*\z|^#+ (?:context from my ide|open tabs|active (?:file|selection)|selected text|in.app browser|` +
			`\w+ (?:mentioned|pasted|attached) by the user|response annotations|(?:diff|browser) comments|review findings|chrome tabs)`)
	})
)

// Typed returns what the user wrote of a message, without what the tool added.
func Typed(message string) string {
	if strings.Contains(message, "</") {
		for tag := range strings.FieldsSeq(injectedTags) {
			message, _ = cutElements(message, tag)
		}
	}
	message = strings.TrimSpace(withoutEditorContext(message))
	if slices.ContainsFunc(injectedStarts, func(start string) bool { return strings.HasPrefix(message, start) }) {
		return ""
	}
	if strings.HasPrefix(message, "<command-name>") {
		if parts := command().FindStringSubmatch(message); parts != nil {
			message = "/" + parts[1] + " " + parts[2]
		}
	}
	if strings.Contains(message, "<pasted_content") {
		message = pasteTag().ReplaceAllString(message, "")
	}
	message, replies := cutElements(message, "send_user_message_question_reply")
	for _, reply := range gjson.Parse(replies).Array() {
		message += "\n\n" + answered(reply.Get("question").Str, reply.Get("answer"))
	}
	return strings.TrimSpace(message)
}

// withoutEditorContext drops the open tabs and attachments before a request, and keeps the comments that the user made.
func withoutEditorContext(message string) string {
	context, request, found := strings.Cut(message, "## My request for Codex:")
	if !found {
		// Anybody might write the shorter heading.
		if context, request, found = strings.Cut(message, "## My request:"); !found || !editorHeading().MatchString(context) {
			return message
		}
	}
	context, annotations := cutElements(context, "response-annotations")
	for _, comment := range gjson.Get(annotations, "#.annotation").Array() {
		request += "\n\n" + comment.Str
	}
	for _, rest := range strings.Split(context, "\nComment:\n")[1:] {
		comment, _, _ := strings.Cut(rest, "\n#")
		request += "\n\n" + strings.TrimSpace(comment)
	}
	return request
}

// cutElements returns a text without the elements of a name, and what the last of them holds.
func cutElements(text, tag string) (rest, content string) {
	var kept strings.Builder
	for {
		before, inside, opened := strings.Cut(text, "<"+tag)
		if opened && strings.IndexAny(inside, "> \t\n") != 0 { // a longer name
			kept.WriteString(before + "<" + tag)
			text = inside
			continue
		}
		inside, after, closed := strings.Cut(inside, "</"+tag+">")
		if !opened || !closed {
			return kept.String() + text, content
		}
		kept.WriteString(before)
		_, content, _ = strings.Cut(inside, ">")
		text = after
	}
}

// answered writes a form's question with the user's answers, each of which is a text or a list.
func answered(question string, answers ...gjson.Result) string {
	var texts []string
	for _, answer := range answers {
		for _, item := range answer.Array() {
			if text := strings.TrimPrefix(item.String(), "user_note: "); text != "" {
				texts = append(texts, text)
			}
		}
	}
	if len(texts) == 0 {
		return ""
	}
	return strings.TrimSpace(question + " " + strings.Join(texts, "; "))
}
