package event

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/taskbrief/taskbrief/internal/lists"
)

var (
	resultNames = newVocabulary("task_id", "id", "session_id", "status", "output", "error", "attempt", "subject",
		"description", "time", "files", "tags", "supersedes", "pinned", "expires", "final", "value")
	resultEssentials = []string{"task_id", "status", "output", "error"}
	knowledgeNames   = newVocabulary("id", "session_id", "kind", "title", "content", "text", "time", "part", "tags",
		"thread", "role", "messages", "summary", "tool", "task_id", "source", "hash", "path", "tool_calls", "supersedes", "pinned", "expires")

	knowledgeKinds = []string{KindKnowledge, KindContext, KindLearning, KindMessage, KindSegment, KindToolResult, KindCode}

	parseKnowledgeKind = oneOf(knowledgeKinds...)
	parseImportedKind  = oneOf(slices.Concat(knowledgeKinds, []string{KindTask})...)
	parseWords         = commaListOf(value.word)
	parsePaths         = listOf(value.word)
)

// DecodeResult reads the body of task.result. A detail that cannot be used becomes one of its Warnings.
func DecodeResult(data []byte) (Result, error) { return Decoder{}.Result(data) }

// Result is [DecodeResult].
func (d Decoder) Result(data []byte) (Result, error) { return d.resultOf(data, "") }

func (d Decoder) resultOf(data []byte, defaultTaskID string) (Result, error) {
	o, malformed := d.readInput(data, resultNames, resultEssentials...)
	result := Result{
		TaskID:    cmp.Or(read(&o, o.either("task_id", "id"), value.id), defaultTaskID),
		SessionID: read(&o, "session_id", value.session),
		Status:    read(&o, "status", parseStatus),
		Output:    read(&o, "output", value.anyText),
		Error:     read(&o, "error", parseFailure),
		Attempt:   read(&o, "attempt", value.count),
		Subject:   read(&o, "subject", value.anyText),

		Description: readIfUsable(&o, "description", value.text),
		Value:       o.json("value"),
		Final:       readIfUsable(&o, "final", parseSwitch),
		Time:        readIfUsable(&o, "time", value.time),
		Files:       lists.Distinct(readIfUsable(&o, "files", parsePaths)),
		Tags:        lists.Distinct(readIfUsable(&o, "tags", parseWords)),
		Supersedes:  readIfUsable(&o, "supersedes", parseKeys),
		Pinned:      readIfUsable(&o, "pinned", value.boolean),
		Expires:     readIfUsable(&o, "expires", value.time),
	}
	result.Warnings = o.warnings()
	err := firstError(result.TaskID, result.SessionID, malformed, o.refusal(),
		missing(result.TaskID == "", "task_id is missing: name the task that this is the result of"))
	if err != nil {
		return Result{}, err
	}
	return result, nil
}

func parseStatus(v value) (string, error) {
	switch string(v) {
	case "true":
		return "success", nil
	case "false":
		return "failure", nil
	}
	return v.word()
}

// parseFailure reads a result's error. The ways of writing "no error" must not make it a failure.
func parseFailure(v value) (string, error) {
	text, err := v.anyText()
	if isBlank(text) || !v.isString() && slices.Contains([]string{"false", "0", "{}", "[]"}, text) {
		return "", err
	}
	return text, err
}

// DecodeKnowledge reads the body of task.knowledge, with Warnings as [DecodeResult] has. Kind is never empty in what it returns.
func DecodeKnowledge(data []byte) (Knowledge, error) { return Decoder{}.Knowledge(data) }

// Knowledge is [DecodeKnowledge].
func (d Decoder) Knowledge(data []byte) (Knowledge, error) {
	o, malformed := d.readInput(data, knowledgeNames, "title", "content", "text", "messages", "summary")
	k := Knowledge{
		ID:        read(&o, "id", value.id),
		SessionID: read(&o, "session_id", value.session),
		Kind:      cmp.Or(read(&o, "kind", kindParser(&o)), KindKnowledge),
		Title:     read(&o, "title", value.text),
		Content:   read(&o, o.either("content", "text"), value.content),
		Time:      read(&o, "time", value.time),
		Part:      read(&o, "part", value.count),
		Tags:      lists.Distinct(read(&o, "tags", parseWords)),
		Thread:    read(&o, "thread", value.id),
		Role:      read(&o, "role", parseSpeaker),
		Messages:  read(&o, "messages", listOf(func(v value) (Message, error) { return parseMessage(&o, v) })),
		Summary:   read(&o, "summary", value.text),
		Tool:      read(&o, "tool", value.word),
		TaskID:    read(&o, "task_id", value.id),

		Source:     readIfUsable(&o, "source", value.label),
		Hash:       readIfUsable(&o, "hash", value.label),
		Supersedes: readIfUsable(&o, "supersedes", parseKeys),
		Pinned:     readIfUsable(&o, "pinned", value.boolean),
		Expires:    readIfUsable(&o, "expires", value.time),
	}
	if k.Kind == KindMessage {
		k.Content = readTurn(&o)
	}
	if k.Kind == KindCode && k.ID == "" {
		k.ID = read(&o, "path", value.id) // which is what its hits call it
	}
	k.Warnings = o.warnings()
	err := firstError(k.ID, k.SessionID, malformed, o.refusal(),
		missing(k.isEmpty(), `title and content are both missing: give one, or messages with "kind": "segment"`))
	if err != nil {
		return Knowledge{}, err
	}
	return k, nil
}

// kindParser lets an import store a task's definition, which as a task would be run again. From any other source that kind
// is a mistake.
func kindParser(o *object) func(value) (string, error) {
	if source, _ := o.value("source").label(); source == SourceImport {
		return parseImportedKind
	}
	return parseKnowledgeKind
}

// label reads a source or a hash.
func (v value) label() (string, error) {
	const maxLabelBytes = 128
	label, err := v.word()
	if len(label) > maxLabelBytes {
		return "", fmt.Errorf("has %d bytes: use at most %d", len(label), maxLabelBytes)
	}
	return label, err
}

func (k Knowledge) isEmpty() bool {
	switch {
	case k.Kind == KindSegment && (len(k.Messages) > 0 || !isBlank(k.Summary)):
		return false
	case k.Part > 0 && k.Content != "": // a piece of streamed output may be a line break
		return false
	}
	return isBlank(k.Title) && isBlank(k.Content)
}
