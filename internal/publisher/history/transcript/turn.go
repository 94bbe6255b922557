package transcript

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rivo/uniseg"

	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/internal/text/wording"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// Tag marks the results that are turns of a chat. Tags are searched too, so it is no word that a task would use.
	Tag = "chatturn"
	// IDPrefix starts the id of every turn.
	IDPrefix = "turn-"
)

const (
	maxSubjectBytes = 160
	maxPromptBytes  = 16 << 10
	maxAnswerBytes  = 32 << 10
	maxSaidBytes    = 16 << 10
	maxFiles        = 200
	// maxFollowUps ends a run of prompts that have no topic of their own.
	maxFollowUps = 100
	// A text is understood by itself if it has minTopicWords, and someTopic by [analysis.Topicality].
	minTopicWords = 2.5
	someTopic     = 0.9
	// anyTopic is enough of an answer, since a turn that is left out is lost.
	anyTopic = 0.4
	// foreignCourtesy is the topicality of three unknown words. Other languages have no list of everyday words to tell
	// "many thanks" by.
	foreignCourtesy = 2.7
	// maxCourtesyColumns is the length from which an answer is kept, whatever its words and even after "thanks".
	maxCourtesyColumns = 200
)

// followUpMark stands between a follow-up's topic and its own prompt.
const followUpMark = "\n\nThen: "

// Turn is a prompt, and the work that followed it.
type Turn struct {
	ID string
	// Began is the time of the prompt, and Time that of the latest thing that happened in the turn.
	Began, Time time.Time
	Prompt      string
	// Topic is the earlier prompt that a follow-up such as "yes, do that" goes on with, and TopicOf the turns that have had it.
	Topic   string
	TopicOf []Reference
	// Answer is the model's last text. It is only a remark along the way unless the turn is Finished.
	Answer   string
	Finished bool
	// Stopped says that an error or the user has ended it.
	Stopped bool
	// Undone says that the user has rewound the chat to before it.
	Undone bool
	// IsDetached says that it goes on from a row that was not read, so it may have undone turns that were.
	IsDetached bool
	// IsTask says that the prompt is a brief's, so the turn is an agent's run of a task that has a result of its own.
	IsTask bool
	// Files holds the paths that the model's editing tools changed.
	Files []string
	// Pruned says that a compaction has taken the turn out of the model's context.
	Pruned bool

	previous *Turn
	// said holds its messages, without tool calls.
	said []event.Message
	// earlier is what the model had answered before something other than the user made it go on.
	earlier string
}

// Reference is what tells whether a turn was forgotten.
type Reference struct {
	ID    string
	Began time.Time
}

// Reference names the turn.
func (t *Turn) Reference() Reference { return Reference{t.ID, cmp.Or(t.Began, t.Time)} }

// TurnID names a turn's result by what the tool calls the turn.
func TurnID(name string) string { return fmt.Sprintf("%s%.6x", IDPrefix, sha256.Sum256([]byte(name))) }

// NewTurn starts a turn with what the user typed.
func NewTurn(name, typed string, at time.Time) *Turn {
	turn := &Turn{ID: TurnID(name), Began: at, Time: at, IsTask: isTaskPrompt(typed)}
	if !turn.IsTask {
		turn.Prompt = clip.Middle(redact(typed), maxPromptBytes)
	}
	return turn
}

// redact comes before any cut, which could leave half of a secret that no rule knows. It also takes out a brief that is
// repeated, whose quotes an erasure could not reach here.
func redact(text string) string { return strings.TrimSpace(scrub.Text(text)) }

func isTaskPrompt(typed string) bool {
	for _, words := range wording.Locales {
		for _, instruction := range words.Roles {
			if strings.HasPrefix(typed, words.Role+"\n\n"+instruction) {
				return true
			}
		}
	}
	return false
}

// EndWith gives the turn the answer that a hook was told, unless its transcript has that already.
func (t *Turn) EndWith(answer string, at time.Time) {
	if answer = redact(answer); answer != "" && !t.HasAnswer(answer) {
		t.end(answer, at)
	}
	t.Finished, t.Pruned = true, false
}

// HasAnswer reports whether the turn has ended with a text.
func (t *Turn) HasAnswer(answer string) bool {
	return t.Finished && strings.HasSuffix(t.Answer, redact(answer))
}

func (t *Turn) end(answer string, at time.Time) {
	t.Answer = clip.Middle(strings.TrimSpace(t.earlier+"\n\n"+answer), maxAnswerBytes)
	t.Time = at
	t.Finished, t.Pruned = true, false
}

// Follow gives the turn the topic of the one before it, unless its prompt has its own.
func (t *Turn) Follow(earlier *Turn) {
	topic := cmp.Or(earlier.Topic, earlier.Prompt)
	// A command that the tool answers itself, such as /clear, is no topic.
	isTopic := topic != "" && (earlier.Finished || !isCommand(earlier.Prompt)) && len(earlier.TopicOf) < maxFollowUps
	if isTopic && !hasTopic(t.Prompt, someTopic) && !isCommand(t.Prompt) {
		t.Topic = topic
		t.TopicOf = append(slices.Clone(earlier.TopicOf), earlier.Reference())
	}
}

// DropTopicIf takes the topic from a follow-up if any turn that has had it was forgotten.
func (t *Turn) DropTopicIf(isForgotten func(Reference) bool) {
	if slices.ContainsFunc(t.TopicOf, isForgotten) {
		t.Topic, t.TopicOf = "", nil
	}
}

func (t *Turn) addFile(file string) (isNew bool) {
	isNew = file != "" && len(t.Files) < maxFiles && !slices.Contains(t.Files, file)
	if isNew {
		t.Files = append(t.Files, file)
	}
	return isNew
}

// WhyNoise says why nobody would want to find the turn, or returns "".
func (t *Turn) WhyNoise() string {
	switch {
	case t.IsTask:
		return "an agent's task"
	case len(t.Files) > 0:
		return ""
	case t.Undone:
		return "undone"
	case !t.Finished:
		return "not finished"
	case uniseg.StringWidth(t.Answer) < maxCourtesyColumns && (t.isCourtesy() || !hasTopic(t.Answer, anyTopic)):
		return "says nothing"
	}
	return ""
}

// isCourtesy reports a remark such as "great, thanks". In a language other than English, that is a few words
// which ask nothing, and which the reply does not take up.
func (t *Turn) isCourtesy() bool {
	if t.Prompt == "" {
		return false
	}
	tokens, language := new(analysis.Analyzer).Analyze(clip.Head(t.Prompt, topicBytes), analysis.Other)
	answered := analysis.TermsOf(t.Answer)
	isTakenUp := slices.ContainsFunc(tokens, func(token analysis.Token) bool { return token.Rarity > 0.5 && slices.Contains(answered, token.Term) })
	if isTakenUp || strings.ContainsAny(t.Prompt, "?？؟") {
		return false
	}
	if language == analysis.English {
		return topicalityOf(t.Prompt) < someTopic
	}
	return topicalityOf(t.Prompt) < foreignCourtesy
}

// Result returns the turn as a result.
func (t *Turn) Result() event.Result {
	asked := t.Prompt
	if t.Topic != "" {
		asked = clip.Middle(t.Topic, maxPromptBytes/2) + followUpMark + t.Prompt
	}
	result := event.Result{TaskID: t.ID, Output: t.Answer, Time: t.Time, Tags: []string{Tag}, Files: slices.Clone(t.Files)}
	result.Subject, result.Description = Split(asked)
	if result.Subject == "" {
		result.Subject, _ = Split(t.Answer)
	}
	if t.Undone {
		result.Status = "undone"
		result.Output = strings.TrimSpace("The user rewound the chat to before this turn. " + t.Answer)
	} else if !t.Finished {
		result.Status = "interrupted"
	}
	return result
}

// WithoutTopic returns a stored turn with only its own prompt, or false if it is no follow-up under another turn's.
func WithoutTopic(later, turn event.Result) (event.Result, bool) {
	const comparedBytes = 1000 // a long topic has lost its middle
	asked := "\n\n" + later.Description
	mark := strings.LastIndex(asked, followUpMark)
	if mark < 0 || later.Subject != turn.Subject || !strings.HasPrefix(turn.Description, clip.Head(strings.TrimSpace(asked[:mark]), comparedBytes)) {
		return event.Result{}, false
	}
	later.Subject, later.Description = Split(asked[mark+len(followUpMark):])
	return later, true
}

// Segment returns what was said in the turn, or false if that is not worth restoring. It has the id of the turn's result, so
// that one forget removes both, and no words of another turn.
func (t *Turn) Segment() (event.Knowledge, bool) {
	if len(t.said) == 0 || t.IsTask || t.Undone || t.isCourtesy() {
		return event.Knowledge{}, false
	}
	// The user's words and the last answer get the room first, and then the latest remarks.
	messages, room := slices.Clone(t.said), maxSaidBytes
	for _, isFirstPass := range []bool{true, false} {
		for i, message := range slices.Backward(t.said) {
			if comesFirst := message.Role == "user" || i == len(t.said)-1; comesFirst != isFirstPass {
				continue
			}
			messages[i].Content = ""
			if room > maxSubjectBytes {
				messages[i].Content = clip.Middle(message.Content, min(room, maxSaidBytes/2))
			}
			room -= len(messages[i].Content)
		}
	}
	title, _ := Split(t.Prompt)
	return event.Knowledge{
		Kind: event.KindSegment, ID: t.ID, Title: title, Time: t.Time, Tags: []string{Tag},
		Messages: slices.DeleteFunc(messages, func(message event.Message) bool { return message.Content == "" }),
	}, true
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

// topicBytes is enough of a text to tell whether it has a topic.
const topicBytes = 1000

func topicalityOf(text string) float32 { return analysis.Topicality(clip.Head(text, topicBytes)) }

func hasTopic(text string, least float32) bool {
	tokens, _ := new(analysis.Analyzer).Analyze(clip.Head(text, topicBytes), analysis.English)
	var words float32
	for _, token := range tokens {
		words += token.Words
	}
	return words >= minTopicWords && topicalityOf(text) >= least
}
