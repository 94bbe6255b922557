package enrich_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestNewNamesWhatItCannotUse(t *testing.T) {
	for want, config := range map[string]enrich.Config{
		"locale":       {Locale: "fr"},
		"deadline":     {Deadline: -time.Second},
		"preset":       {Defaults: event.Options{Preset: "best"}},
		"min_score":    {Defaults: event.Options{MinScore: new(math.NaN())}},
		"max_results":  {Defaults: event.Options{MaxResults: new(-1)}},
		"token_budget": {Defaults: event.Options{TokenBudget: new(1 << 30)}},
		"kinds":        {Defaults: event.Options{Kinds: []string{"poem"}}},
	} {
		_, err := enrich.New(config)
		holds(t, fmt.Sprint(err), want)
	}
}

func TestOptionPrecedence(t *testing.T) {
	var found search.Found // 20 matches, from 0.96 down in steps of 0.05
	for i := range 20 {
		found.Ranked = append(found.Ranked, match("knowledge", fmt.Sprint(i), 0.96-0.05*float64(i), search.Excerpt{Text: filler(i, 8)}))
	}
	sessions := newWorld(t).scripted(found)
	for name, c := range map[string]struct {
		worker, task event.Options
		hits         int
		warnings     string
	}{
		"built in":                    {hits: 5},
		"default minimum":             {task: event.Options{MaxResults: new(30)}, hits: 14},
		"worker's value":              {worker: event.Options{MaxResults: new(7), Preset: "high_precision"}, hits: 7},
		"preset over worker":          {worker: event.Options{MaxResults: new(7)}, task: event.Options{Preset: "high_precision"}, hits: 3},
		"default preset over worker":  {worker: event.Options{MaxResults: new(7)}, task: event.Options{Preset: "default"}, hits: 5},
		"value over preset":           {task: event.Options{Preset: "high_precision", MaxResults: new(30)}, hits: 10},
		"high recall":                 {task: event.Options{Preset: "high_recall", MaxResults: new(30)}, hits: 18},
		"off by default":              {worker: event.Options{Enabled: new(false)}},
		"on for one task":             {worker: event.Options{Enabled: new(false)}, task: event.Options{Enabled: new(true)}, hits: 5},
		"none asked for":              {task: event.Options{MaxResults: new(0)}},
		"unusable values are ignored": {task: event.Options{Preset: "best", MinScore: new(7.0)}, hits: 5, warnings: "invalid_option invalid_option"},
		"large values are clamped":    {task: event.Options{MaxResults: new(math.MaxInt), TokenBudget: new(math.MaxInt)}, hits: 14, warnings: "over_limit over_limit"},
	} {
		brief := briefWith(t, enrich.Config{Defaults: c.worker}, sessions, event.Task{Subject: "anything", AutoSearch: c.task})
		same(t, name, len(brief.Hits), c.hits)
		same(t, name, codes(brief.Warnings), c.warnings)
	}
}

func TestEachRoleHasItsOwnInstruction(t *testing.T) {
	w := newWorld(t)
	for _, locale := range []string{"en", "ko"} {
		prompts := map[string]bool{}
		for _, role := range []string{"", "worker", "poet", "context_fill", "code", "architect", "ask", "debug", "orchestrator"} {
			brief := briefWith(t, enrich.Config{Locale: locale}, w.sessions, event.Task{Subject: "x", Role: role})
			prompts[brief.Prompt] = true
			same(t, "warned about "+role, codes(brief.Warnings) == "unknown_role", role == "poet")
		}
		same(t, "different prompts", len(prompts), 7)
	}
}

func TestKeywords(t *testing.T) {
	w := newWorld(t)
	for _, c := range [][3]string{
		{"Drain the queue before a deploy", "", "drain queue deploy"},
		{"Fix pool/lease.rs: max_idle, dry-run", "FIX x --- 2 Pool", "fix pool lease rs max_idle dry-run"},
		{"Cafe\u0301 caf\u00e9 인증서 갱신", "", "café 인증서 갱신"},
		{"the of and", strings.Repeat("q", 500), ""},
	} {
		same(t, c[0], strings.Join(w.brief(event.Task{Subject: c[0], Description: c[1]}).Keywords, " "), c[2])
	}

	got := w.brief(event.Task{
		Subject:     "Kafka consumer stalls",
		Description: "People say work looks good most days, yet things change: time, place, number, group, world, house. Then rebalance throws E4417 in zookeeper.",
	}).Keywords
	same(t, "count", len(got), 10)
	same(t, "first", strings.Join(got[:3], " "), "kafka consumer stalls")
	holds(t, strings.Join(got, " "), "rebalance", "e4417 zookeeper")
}
