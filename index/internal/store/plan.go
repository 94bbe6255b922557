package store

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// MaxFailures bounds the failures kept of one task. The oldest go first.
const MaxFailures = 20

// maxPassagesPerEvent is more than the largest message that NATS allows could make.
const maxPassagesPerEvent = 1 << 20

// Change is what one event does to an index: removals first, then additions.
type Change struct {
	// ForgetAll says that the session starts again from nothing.
	ForgetAll bool
	remove    []*Record
	add       []draft
}

// Plan works out what an event changes, and changes nothing.
func (s *State) Plan(at event.Position, input event.Input) (Change, error) {
	input, at.Time = document.Defined(input, at.Time)
	key, adds := document.KeyOf(at.Seq, input)
	if adds && len(s.passages) >= maxPassages-maxPassagesPerEvent {
		return Change{}, fmt.Errorf("the session has used up its %d passages: go on in a new one", maxPassages)
	}
	b := &body{Document: event.Document{Seq: at.Seq, Knowledge: event.Knowledge{Kind: key.Kind, ID: key.ID, Time: at.Time.UTC()}}}
	removes := document.Removes(at.Seq, input)
	c := Change{ForgetAll: removes.All}
	if !c.ForgetAll {
		for _, d := range s.documents.Select(removes) {
			// From the last record to the first is the cheap order to delete from a slice.
			for _, r := range slices.Backward(d.records) {
				c.remove = append(c.remove, r)
			}
		}
	}
	var err error
	switch input := input.(type) {
	case event.Task:
		err = s.planTask(&c, b, input)
	case event.Result:
		err = s.planResult(&c, b, input)
	case event.Knowledge:
		err = s.planKnowledge(&c, b, input)
	case event.Forget:
		if input.Kind == event.KindTask {
			err = s.redefineResults(&c, input.ID, &body{})
		}
	}
	return c, err
}

func (s *State) planTask(c *Change, b *body, task event.Task) (err error) {
	if document.IsRemembered(task) {
		b.Attempt = max(task.Attempt, 1)
		b.Title = clean(task.Subject)
		b.Content = clean(task.Description)
		b.Tags = cleanAll(task.Tags)
		c.add = append(c.add, newDraft(b))
	}
	return s.redefineResults(c, task.ID, b)
}

func (s *State) planResult(c *Change, b *body, result event.Result) (err error) {
	b.Value = result.Value
	b.TaskID, b.Status, b.Failed = result.TaskID, clean(result.Status), result.Failed()
	b.Content = joinParagraphs(clean(result.Output), clean(result.Error))
	b.Attempt = cmp.Or(result.Attempt, s.highestAttempt(result.TaskID))
	if !result.Time.IsZero() {
		b.Time = result.Time
	}
	if len(result.Tags) > 0 {
		b.Tags, b.OwnTags = cleanAll(result.Tags), true
	}
	if len(result.Supersedes) > 0 {
		b.Supersedes = slices.Clone(result.Supersedes)
	}
	b.Pinned, b.Expires = result.Pinned, result.Expires.UTC()
	if len(result.Files) > 0 {
		b.Files = cleanAll(result.Files)
	}
	b.Title, b.Description = clean(result.Subject), clean(result.Description)
	b.OwnTitle, b.OwnDescription = b.Title != "", b.Description != ""
	if task := s.find(event.KindTask, result.TaskID); task != nil {
		definition, err := s.bodyOf(task.records[0])
		if err != nil {
			return err
		}
		b = b.definedBy(definition)
	}

	if earlier := s.find(event.KindResult, result.TaskID); earlier != nil {
		counting := earlier.counting()
		counts := document.Counts(b.Attempt, counting.attempt)
		if !counts && !b.Failed {
			return nil
		}
		for i, r := range earlier.records {
			if r == counting && !counts {
				continue
			}
			repeated, err := s.repeats(r, b)
			if err != nil {
				return err
			}
			if repeated || !r.failed || i <= len(earlier.records)-MaxFailures {
				c.remove = append(c.remove, r)
			}
		}
	}
	c.add = append(c.add, newDraft(b))
	return nil
}

// repeats reports whether a failure is an earlier one again.
func (s *State) repeats(earlier *Record, b *body) (bool, error) {
	if !earlier.failed || !b.Failed || earlier.attempt != b.Attempt {
		return false, nil
	}
	was, err := s.bodyOf(earlier)
	return err == nil && was.Content == b.Content && was.Status == b.Status && bytes.Equal(was.Value, b.Value), err
}

// highestAttempt is that of a task's definition or result. A result that comes straight from a program, and not through a
// session's state, may have none of its own.
func (s *State) highestAttempt(taskID string) int {
	highest := 1
	for _, kind := range []string{event.KindTask, event.KindResult} {
		if d := s.find(kind, taskID); d != nil {
			highest = max(highest, d.Records()[0].attempt)
		}
	}
	return highest
}

// definedBy returns a result with its task's subject, description and tags, unless it has its own. A task and its result are
// one piece of work, and are ranked as one text.
func (b *body) definedBy(task *body) *body {
	defined := *b
	if !b.OwnTitle {
		defined.Title = task.Title
	}
	if !b.OwnDescription {
		defined.Description = task.Content
	}
	if !b.OwnTags {
		defined.Tags = task.Tags
	}
	return &defined
}

// redefineResults keeps a task's results under its definition when the task comes late, changes or is forgotten.
func (s *State) redefineResults(c *Change, taskID string, task *body) error {
	results := s.find(event.KindResult, taskID)
	if results == nil {
		return nil
	}
	for _, r := range results.records {
		b, err := s.bodyOf(r)
		if err != nil {
			return err
		}
		if defined := b.definedBy(task); defined.Title != b.Title || defined.Description != b.Description || !slices.Equal(defined.Tags, b.Tags) {
			c.remove, c.add = append(c.remove, r), append(c.add, newDraft(defined))
		}
	}
	return nil
}

func (s *State) planKnowledge(c *Change, b *body, k event.Knowledge) (err error) {
	b.Title, b.Summary, b.Role, b.Tool = clean(k.Title), clean(k.Summary), clean(k.Role), clean(k.Tool)
	b.Source, b.Hash = clean(k.Source), k.Hash
	b.Thread, b.TaskID, b.Part = k.Thread, k.TaskID, max(k.Part, 0)
	if b.Kind == event.KindCode {
		b.Content = scrub.Secrets(validUTF8(k.Content)) // its lines must stay where they are
	} else {
		b.Content = clean(k.Content)
	}
	if !k.Time.IsZero() {
		b.Time = k.Time
	}
	b.Tags, b.Supersedes, b.Pinned, b.Expires = cleanAll(k.Tags), slices.Clone(k.Supersedes), k.Pinned, k.Expires.UTC()
	for _, m := range k.Messages {
		b.Messages = append(b.Messages, event.Message{Role: clean(m.Role), Content: clean(m.Content)})
	}

	earlier := s.find(b.Kind, b.ID)
	if earlier != nil && k.Part > 0 {
		*c, err = s.planPart(earlier, b)
	} else {
		c.add = append(c.add, newDraft(b))
	}
	// An edited message keeps its place in the conversation, and a part stays with its message.
	for i := range c.add {
		if earlier != nil && (k.Part > 0 || earlier.thread == b.Thread) {
			c.add[i].thread, c.add[i].place = earlier.thread, earlier.place
		}
	}
	return err
}

// clean removes secrets and noise from text that is to be stored.
func clean(text string) string {
	if text == "" {
		return ""
	}
	return validUTF8(scrub.Text(validUTF8(text)))
}

func cleanAll(texts []string) (cleaned []string) {
	for _, text := range texts {
		cleaned = append(cleaned, clean(text))
	}
	return cleaned
}

// validUTF8 makes text read the same from the buffer as after a trip through JSON.
func validUTF8(text string) string {
	if utf8.ValidString(text) { // many times quicker to find out
		return text
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func joinParagraphs(texts ...string) string { return lists.JoinNonEmpty("\n\n", texts...) }
