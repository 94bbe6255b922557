package enrich

import (
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/wording"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	maxResults     = 200
	maxTokenBudget = 1_000_000
	maxExclusions  = 10_000
	maxScopes      = 16
	maxTags        = 100
	maxWhyNot      = 50
	maxRestore     = 100
)

// options is [event.Options] with every value settled.
type options struct {
	enabled, exact, explain, sections bool
	// codePlaces is how many hits code has beside maxResults. With 0 it takes the same places as the rest.
	codePlaces              int
	maxResults, tokenBudget int
	minScore                float64
	kinds                   []string
	pathPrefix              string
	exclude, whyNot         []event.Key
	tags, excludeTags       []string
	since, until            event.Moment
	// restore is nil if any segment may be restored.
	restore []string
}

var builtIn = options{enabled: true, exact: true, codePlaces: 3, maxResults: 5, minScore: 0.3, tokenBudget: 4000}

var presets = map[string]options{
	"default":        builtIn,
	"high_precision": {maxResults: 3, minScore: 0.5},
	"high_recall":    {maxResults: 10, minScore: 0.1},
}

// with lays given options over o: first their preset, then their explicit values.
func (o options) with(given event.Options, n *notes) options {
	if preset, known := presets[normalName(given.Preset)]; known {
		o.maxResults, o.minScore, o.codePlaces = preset.maxResults, preset.minScore, 0
	} else if given.Preset != "" {
		n.warn(codeInvalidOption, "preset %q is not known: use default, high_precision or high_recall", given.Preset)
	}
	o.enabled = valueOr(given.Enabled, o.enabled)
	o.exact = valueOr(given.Exact, o.exact)
	o.whyNot = atMost(given.WhyNot, maxWhyNot, "why_not", n)
	o.explain = valueOr(given.Explain, o.explain) || len(o.whyNot) > 0
	o.sections = valueOr(given.Sections, o.sections)
	o.maxResults = count("max_results", given.MaxResults, o.maxResults, maxResults, n)
	if valueOr(given.MaxResults, -1) >= 0 {
		o.codePlaces = 0
	}
	o.tokenBudget = count("token_budget", given.TokenBudget, o.tokenBudget, maxTokenBudget, n)
	if score := valueOr(given.MinScore, o.minScore); score >= 0 && score <= 1 {
		o.minScore = score
	} else {
		n.warn(codeInvalidOption, "min_score is %v: use a number from 0 to 1", score)
	}
	if kinds := knownKinds(given.Kinds, n); len(kinds) > 0 {
		o.kinds = kinds
	}
	if given.PathPrefix != "" {
		o.pathPrefix = given.PathPrefix
	}
	o.exclude = slices.Concat(o.exclude, atMost(given.Exclude, maxExclusions, "exclude", n))
	if given.Restore != nil {
		o.restore = atMost(given.Restore, maxRestore, "restore", n)
	}
	if tags := lists.Distinct(given.Tags); len(tags) > 0 {
		o.tags = atMost(tags, maxTags, "tags", n)
	}
	o.excludeTags = slices.Concat(o.excludeTags, atMost(lists.Distinct(given.ExcludeTags), maxTags, "exclude_tags", n))
	o.since, o.until = moment("since", given.Since, o.since, n), moment("until", given.Until, o.until, n)
	return o
}

// inForce returns the options as a brief records them.
func (o options) inForce() *event.Options {
	recorded := &event.Options{
		Enabled: &o.enabled, MinScore: &o.minScore, TokenBudget: &o.tokenBudget, Exact: &o.exact, Kinds: slices.Clone(o.kinds), PathPrefix: o.pathPrefix,
		Tags: slices.Clone(o.tags), ExcludeTags: slices.Clone(o.excludeTags), Since: o.since, Until: o.until,
	}
	if o.codePlaces == 0 {
		recorded.MaxResults = &o.maxResults
	}
	return recorded
}

func moment(name string, given, fallback event.Moment, n *notes) event.Moment {
	if given == "" {
		return fallback
	}
	if _, _, err := given.Span(time.Time{}); err != nil {
		n.warn(codeInvalidOption, "%s %v", name, err)
		return fallback
	}
	return given
}

// bound gives a query the options that narrow it. Ages count from its AsOf.
func (o options) bound(query search.Query) search.Query {
	query.Kinds, query.PathPrefix, query.Exclude = o.kinds, o.pathPrefix, slices.Clip(o.exclude)
	query.Tags, query.ExcludeTags = o.tags, o.excludeTags
	if o.since != "" {
		query.Since, _, _ = o.since.Span(query.AsOf)
	}
	if o.until != "" {
		_, query.Until, _ = o.until.Span(query.AsOf)
	}
	return query
}

func count(name string, given *int, fallback, limit int, n *notes) int {
	switch value := valueOr(given, fallback); {
	case value < 0:
		n.warn(codeInvalidOption, "%s is %d: use a number from 0 to %d", name, value, limit)
		return fallback
	case value > limit:
		n.warn(codeLimit, "%s is %d: the limit is %d", name, value, limit)
		return limit
	default:
		return value
	}
}

func knownKinds(given []string, n *notes) []string {
	var kinds, unknown []string
	for _, name := range given {
		if kind := normalName(name); wording.Labels[kind] != "" {
			kinds = append(kinds, kind)
		} else {
			unknown = append(unknown, name)
		}
	}
	if len(unknown) > 0 {
		n.warn(codeInvalidOption, "kinds: use knowledge, context, learning, message, segment, tool_result, code, task or result, not %q", unknown)
	}
	return lists.Distinct(kinds)
}

// usableScopes keeps the scopes that a session may search.
func usableScopes(session string, given []string, n *notes) []string {
	var scopes, refused []string
	for _, scope := range lists.Distinct(given) {
		switch {
		case scope == session:
		case strings.HasPrefix(scope, subject.ScopePrefix) && subject.CheckSession(scope) == nil:
			scopes = append(scopes, scope)
		default:
			refused = append(refused, scope)
		}
	}
	if len(refused) > 0 {
		n.warn(codeInvalidScope, "a scope is a session id that starts with %q, so these were not searched: %q", subject.ScopePrefix, refused)
	}
	return atMost(scopes, maxScopes, "scopes", n)
}

func atMost[T any](list []T, limit int, name string, n *notes) []T {
	if len(list) <= limit {
		return list
	}
	n.warn(codeLimit, "%s has %d entries: only the first %d are used", name, len(list), limit)
	return list[:limit]
}

// normalName reads "High-Recall" as "high_recall".
func normalName(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "-", "_")
}

func valueOr[T any](given *T, fallback T) T {
	if given == nil {
		return fallback
	}
	return *given
}
