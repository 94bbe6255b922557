//go:build unix

package main

import (
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	"github.com/taskbrief/taskbrief/internal/testbed"
)

var (
	selectorPattern = regexp.MustCompile(`\b([a-z]+_\w+)(\{[^}]*\})?(\(?)`)
	matcherPattern  = regexp.MustCompile(`(\w+)(=~?|!=|!~)"([^"]*)"`)
)

// labelsOf returns those of each series that a worker serves, by the metric's name, with the two that Prometheus adds.
func labelsOf(metrics string) map[string][]map[string]string {
	series := map[string][]map[string]string{}
	for _, line := range regexp.MustCompile(`(?m)^(\w+)(.*)$`).FindAllStringSubmatch(metrics, -1) {
		labels := map[string]string{"job": "taskbrief", "instance": "worker"}
		for _, label := range matcherPattern.FindAllStringSubmatch(line[2], -1) {
			labels[label[1]] = label[3]
		}
		series[line[1]] = append(series[line[1]], labels)
	}
	return series
}

// wantSeries checks that each selector of a query finds a series, with the labels that the query groups by and that its text shows.
func wantSeries(t *testing.T, served map[string][]map[string]string, query, text string) {
	t.Helper()
	query = strings.NewReplacer("$job", "taskbrief", "$queue", "default", "$__rate_interval", "5m").Replace(query)
	needed := strings.Fields(strings.ReplaceAll(strings.Join(matches(`by \(([^)]*)\)`, query), " "), ",", " "))
	shown := matches(`\{\{ *(?:\$labels\.)?(\w+) *\}\}`, text)
	isAggregate := regexp.MustCompile(`\b(sum|max)\b`).MatchString(query)
	for _, label := range shown {
		if isAggregate && !slices.Contains(needed, label) {
			t.Errorf("%q shows %s, which %s does not keep", text, label, query)
		}
	}
	selectors := slices.DeleteFunc(selectorPattern.FindAllStringSubmatch(query, -1), func(match []string) bool { return match[3] == "(" })
	if len(selectors) == 0 {
		t.Errorf("%s names no metric", query)
	}
	for _, selector := range selectors {
		fits := func(labels map[string]string) bool {
			for _, matcher := range matcherPattern.FindAllStringSubmatch(selector[2], -1) {
				value, has := labels[matcher[1]]
				if !has || regexp.MustCompile("^("+matcher[3]+")$").MatchString(value) != (matcher[2][0] == '=') {
					return false
				}
			}
			return !slices.ContainsFunc(slices.Concat(needed, shown), func(label string) bool { return labels[label] == "" })
		}
		isOnlyOnLinux := strings.HasPrefix(selector[1], "process_") && runtime.GOOS != "linux"
		if !slices.ContainsFunc(served[selector[1]], fits) && !isOnlyOnLinux {
			t.Errorf("the worker serves no %s with the labels %q, for %s", selector[0], slices.Concat(needed, shown), query)
		}
	}
}

func TestTheDashboardAndTheAlertsAskForWhatAWorkerServes(t *testing.T) {
	t.Parallel()
	worker := start(t)
	must(testbed.Connect(t, worker.NATS).Request("brief.claim", []byte(`{"agent": "a"}`), testbed.Patience))
	_, metrics := worker.get(t, "/metrics")
	served := labelsOf(metrics)

	file := must(os.ReadFile("../../deploy/dashboard.json"))
	dashboard := gjson.ParseBytes(file)
	targets := dashboard.Get("panels.#.targets|@flatten").Array()
	if !gjson.ValidBytes(file) || len(targets) == 0 || len(targets) != strings.Count(dashboard.Raw, `"expr"`) {
		t.Fatalf("the dashboard is not valid JSON, or has other queries than these %d", len(targets))
	}
	for _, target := range targets {
		wantSeries(t, served, target.Get("expr").Str, target.Get("legendFormat").Str)
	}
	for _, variable := range dashboard.Get(`templating.list.#(type=="query")#`).Array() {
		wantSeries(t, served, variable.Get("query").Str, "{{"+variable.Get("name").Str+"}}")
	}

	var alerts struct {
		Groups []struct {
			Rules []struct {
				Expr        string
				Annotations map[string]string
			}
		}
	}
	must(0, yaml.Unmarshal(must(os.ReadFile("../../deploy/alerts.yml")), &alerts))
	for _, rule := range alerts.Groups[0].Rules {
		wantSeries(t, served, rule.Expr, rule.Annotations["summary"])
	}
}
