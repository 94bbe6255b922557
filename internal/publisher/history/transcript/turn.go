package transcript

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Tag marks the results that are turns of a chat. Tags are searched too, so it is no word that a task would use.
const Tag = "chatturn"

const (
	maxSubjectBytes = 160
	maxPromptBytes  = 16 << 10
	maxAnswerBytes  = 32 << 10
	maxFiles        = 200
	// minTopicTerms is how many telling words a text needs to be understood by itself.
	minTopicTerms = 3
	// maxCourtesyBytes is the size up to which an answer to "thanks" or "hello" is taken to say nothing.
	maxCourtesyBytes = 200
)

// Turn is a prompt, and the work that followed it.
type Turn struct {
	ID     string
	Time   time.Time
	Prompt string
	// Topic is the earlier prompt that a follow-up such as "yes, do that" goes on with.
	Topic string
	// Answer is the model's last text. It is only a remark along the way unless the turn is Finished.
	Answer   string
	Finished bool
	// Files holds the paths that the model's editing tools changed.
	Files []string
	// Pruned says that a compaction has taken the turn out of the model's context.
	Pruned bool

	// earlier is what the model had answered before something other than the user made it go on.
	earlier string
}

// End gives the turn its answer.
func (t *Turn) End(answer string, at time.Time) {
	t.Answer, t.Finished, t.Time, t.Pruned = clip.Middle(strings.TrimSpace(t.earlier+"\n\n"+answer), maxAnswerBytes), true, at, false
}

// Follow gives the turn the topic of the one before it, unless its prompt has its own.
func (t *Turn) Follow(earlier *Turn) {
	// A command that the tool answers itself, such as /clear, is no topic.
	if countTopicTerms(t.Prompt) < minTopicTerms && !isCommand(t.Prompt) && (earlier.Finished || !isCommand(earlier.Prompt)) {
		t.Topic = cmp.Or(earlier.Topic, earlier.Prompt)
	}
}

func (t *Turn) addFile(file string) (isNew bool) {
	isNew = file != "" && len(t.Files) < maxFiles && !slices.Contains(t.Files, file)
	if isNew {
		t.Files = append(t.Files, file)
	}
	return isNew
}

// Result returns the turn as a result, or false if nobody would want to find it.
func (t *Turn) Result() (event.Result, bool) {
	isCourtesy := t.Prompt != "" && countTopicTerms(t.Prompt) == 0 && len(t.Answer) < maxCourtesyBytes
	if t.ID == "" || len(t.Files) == 0 && (!t.Finished || isCourtesy || countTopicTerms(t.Answer) < minTopicTerms) {
		return event.Result{}, false
	}
	asked := t.Prompt
	if t.Topic != "" {
		asked = clip.Middle(t.Topic, maxPromptBytes/2) + "\n\nThen: " + t.Prompt
	}
	result := event.Result{TaskID: t.ID, Output: clip.Middle(t.Answer, maxAnswerBytes), Time: t.Time.UTC(), Tags: []string{Tag}}
	if result.Subject, result.Description = Split(asked); result.Subject == "" {
		result.Subject, _ = Split(t.Answer)
	}
	if !t.Finished {
		result.Status = "interrupted"
	}
	if len(t.Files) > 0 {
		result.Files = slices.Clone(t.Files)
	}
	return result, true
}

// Split makes a task's subject and description of a prompt. A first line that is too long for a subject is in both.
func Split(prompt string) (subject, description string) {
	prompt = clip.Middle(strings.TrimSpace(prompt), maxPromptBytes)
	subject, description, _ = strings.Cut(prompt, "\n")
	if len(subject) <= maxSubjectBytes {
		return strings.TrimSpace(subject), strings.TrimSpace(description)
	}
	subject = clip.Head(subject, maxSubjectBytes)
	if space := strings.LastIndexByte(subject, ' '); space > maxSubjectBytes/2 {
		subject = subject[:space]
	}
	return subject + "…", prompt
}

func isCommand(prompt string) bool { return strings.HasPrefix(prompt, "/") }

func countTopicTerms(text string) int {
	const enoughBytes = 1000
	return len(slices.DeleteFunc(analysis.TermsOf(clip.Head(text, enoughBytes)), analysis.IsSmallTalk))
}
