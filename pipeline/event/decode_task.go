package event

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/lists"
)

var (
	taskFields = []string{"id", "session_id", "subject", "description", "role", "context",
		"depends_on", waitKey, "attempt", "queue", "max_attempts", "recent", "scopes", "remember", "tags", "auto_search"}
	taskNames  = newVocabulary(taskFields...)
	optionList = []string{"enabled", "max_results", "min_score", "preset", "token_budget",
		"kinds", "path_prefix", "tags", "exclude_tags", "since", "until", "exact", "exclude", "restore", "explain", "why_not", "sections"}
	optionNames  = newVocabulary(optionList...)
	contextNames = newVocabulary("title", "content", "text")
	keyNames     = newVocabulary("kind", "id")

	roles    = []string{"worker", "context_fill", "code", "architect", "ask", "debug", "orchestrator"}
	presets  = []string{"default", "high_precision", "high_recall"}
	allKinds = slices.Concat(knowledgeKinds, []string{KindTask, KindResult})

	parseRole      = oneOf(roles...)
	parsePreset    = oneOf(presets...)
	parseAnyKind   = oneOf(allKinds...)
	parseKinds     = commaListOf(parseAnyKind)
	parseScopeList = commaListOf(parseScope)
	parseContext   = listOf(parseContextDocument)
	parseIDs       = listOf(value.id)
	parseTexts     = listOf(value.anyText)
	parseKeys      = listOf(parseKey)
	parseSwitch    = optional(value.boolean)
	parseLimit     = optional(value.count)
	parseMinScore  = optional(value.score)
)

// DecodeTask reads the body of task.created. An optional field that cannot be used becomes one of
// the task's Warnings. The task remembers how it was written; see [Task.MarshalJSON].
func DecodeTask(data []byte) (Task, error) { return Decoder{}.Task(data) }

// Task is [DecodeTask].
func (d Decoder) Task(data []byte) (Task, error) {
	o, malformed := d.readInput(bytes.Clone(data), taskNames, "subject", "description")
	task := readTask(&o)
	var noText *Error
	if isBlank(task.Subject) && isBlank(task.Description) {
		noText = cmp.Or(o.refusal("subject", "description"),
			missing(true, "subject and description are both missing: say in one of them what the task is"))
	}
	err := firstError(task.ID, task.SessionID, malformed, o.refusal("id", "session_id"),
		missing(task.ID == "", "id is missing: give the task an id"), noText)
	if err != nil {
		return Task{}, err
	}
	return task, nil
}

func readTask(o *object) Task {
	task := Task{
		ID:          read(o, "id", value.id),
		SessionID:   read(o, "session_id", value.session),
		Subject:     read(o, "subject", value.text),
		Description: read(o, "description", value.text),
		Role:        read(o, "role", parseRole),
		Context:     read(o, "context", parseContext),
		DependsOn:   lists.Distinct(read(o, "depends_on", parseIDs)),
		Attempt:     read(o, "attempt", value.count),
		Queue:       read(o, "queue", parseQueue),
		MaxAttempts: read(o, "max_attempts", value.count),
		Recent:      read(o, "recent", parseTexts),
		Scopes:      read(o, "scopes", parseScopes),
		Remember:    read(o, "remember", parseSwitch),
		Tags:        lists.Distinct(read(o, "tags", parseWords)),
		AutoSearch:  readAutoSearch(o),
	}
	task.WaitForDependencies = read(o, waitKey, value.wait)
	task.Warnings = o.warnings()
	task.body = o.members
	for _, m := range o.members {
		if m.name != "" {
			continue
		}
		if key := m.key.literal(); key != briefKey {
			if task.Extra == nil {
				task.Extra = map[string]json.RawMessage{}
			}
			task.Extra[key] = json.RawMessage(m.value)
		}
	}
	return task
}

func readAutoSearch(task *object) Options {
	return read(task, "auto_search", func(v value) (Options, error) {
		if !v.isObject() {
			if enabled, err := v.boolean(); err == nil {
				return Options{Enabled: &enabled}, nil
			}
		}
		o, err := v.nested(optionNames, "an object of options")
		options := readOptions(&o)
		for _, p := range o.problems {
			task.problems = append(task.problems, problem{"auto_search." + p.field, p.err})
		}
		return options, err
	})
}

func readOptions(o *object) Options {
	// A misspelt option would otherwise be lost without a word.
	if i := slices.IndexFunc(o.members, func(m member) bool { return m.name == "" }); i >= 0 {
		o.problems = append(o.problems, problem{excerpt(o.members[i].key.literal()), errUnknownOption})
	}
	return Options{
		Enabled:     read(o, "enabled", parseSwitch),
		MaxResults:  read(o, "max_results", parseLimit),
		MinScore:    read(o, "min_score", parseMinScore),
		Preset:      read(o, "preset", parsePreset),
		TokenBudget: read(o, "token_budget", parseLimit),
		Kinds:       lists.Distinct(read(o, "kinds", parseKinds)),
		PathPrefix:  read(o, "path_prefix", value.word),
		Tags:        lists.Distinct(read(o, "tags", parseWords)),
		ExcludeTags: lists.Distinct(read(o, "exclude_tags", parseWords)),
		Since:       read(o, "since", value.moment),
		Until:       read(o, "until", value.moment),
		Exact:       read(o, "exact", parseSwitch),
		Exclude:     read(o, "exclude", parseKeys),
		Restore:     read(o, "restore", parseRestore),
		Explain:     read(o, "explain", parseSwitch),
		WhyNot:      read(o, "why_not", parseKeys),
		Sections:    read(o, "sections", parseSwitch),
	}
}

// parseRestore keeps an empty list apart from none.
func parseRestore(v value) ([]string, error) {
	ids, err := parseIDs(v)
	if err != nil {
		return ids, err
	}
	return lists.OrEmpty(ids), nil
}

var errUnknownOption = errors.New("is not an option: use " + strings.Join(optionList, ", "))

func parseContextDocument(v value) (ContextDocument, error) {
	const want = `a string or {"title", "content"}`
	if !v.isObject() {
		content, err := v.text()
		if err != nil {
			return ContextDocument{}, v.instead(want)
		}
		return ContextDocument{Content: content}, nil
	}
	o, err := v.nested(contextNames, want)
	if err != nil {
		return ContextDocument{}, err
	}
	document := ContextDocument{
		Title:   read(&o, "title", value.anyText),
		Content: read(&o, o.either("content", "text"), value.content),
	}
	if document == (ContextDocument{}) {
		return document, errors.New("has no title or content: use " + want)
	}
	return document, nil
}

func parseKey(v value) (Key, error) {
	if !v.isObject() {
		id, err := v.id()
		return Key{ID: id}, err
	}
	o, err := v.nested(keyNames, `{"kind", "id"}`)
	if err != nil {
		return Key{}, err
	}
	key := Key{Kind: read(&o, "kind", parseAnyKind), ID: read(&o, "id", value.id)}
	if !o.has("id") {
		return key, errors.New(`has no id: use {"kind", "id"}`)
	}
	return key, o.nestedProblem()
}

func parseScopes(v value) ([]string, error) {
	scopes, err := parseScopeList(v)
	scopes = lists.Distinct(scopes)
	if len(scopes) > maxScopes {
		return scopes[:maxScopes], fmt.Errorf("names %d sessions: only the first %d are read", len(scopes), maxScopes)
	}
	return scopes, err
}

func parseScope(v value) (string, error) {
	scope := strings.TrimSpace(v.literal())
	if !strings.HasPrefix(scope, "shared-") {
		return "", v.instead(`a session id that starts with "shared-"`)
	}
	return scope, nil
}
