package mcpserver

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestBriefTask(t *testing.T) {
	a := start(t, map[string][]event.Input{
		"s": {
			event.Result{TaskID: "t-1", Subject: "Round VAT per invoice line", Output: "Totals drifted by a cent.", Files: []string{"tax/round.py"}},
			event.Result{TaskID: "t-2", Subject: "Pick a mailer", Output: "We use Postfix."},
		},
		"shared-team": {event.Knowledge{Title: "Credit notes", Content: "The VAT of a credit note mirrors its invoice."}},
	})
	ticket := arguments{"subject": "Round VAT on credit notes as on an invoice", "depends_on": []string{"t-2", "t-3"}}
	a.gets("brief_task", ticket, "tax/round.py", "mirrors its invoice", "Postfix", `no result yet: ["t-3"]`)
	a.gets("brief_task", arguments{"subject": "Repaint the bicycle shed"}, "Go on without a brief")
	a.gets("search_knowledge", arguments{"query": "Repaint the bicycle shed"}, "Nothing relevant is stored")
	a.isRefused("brief_task", arguments{"subject": " "}, "subject is empty")
}

func TestNoToolShowsAValue(t *testing.T) {
	value := json.RawMessage(`{"cursor": "walrus"}`)
	a := start(t, map[string][]event.Input{"s": {
		event.Result{TaskID: "t-1", Subject: "List the invoices", Output: "Listed one page of invoices.", Value: value},
		event.Result{TaskID: "t-2", Value: value},
	}})
	for _, text := range []string{
		a.gets("brief_task", arguments{"subject": "List more invoices", "depends_on": []string{"t-1", "t-2"}}, "Listed one page"),
		a.gets("search_knowledge", arguments{"query": "invoices cursor"}, "Listed one page"),
		a.gets("get_document", arguments{"id": "t-1"}, "Listed one page"),
		a.gets("get_document", arguments{"id": "t-2"}, "t-2"),
	} {
		if strings.Contains(text, "walrus") {
			t.Errorf("the value is in: %s", text)
		}
	}
}

func TestADegradedBriefSaysSo(t *testing.T) {
	c, err := client.New(testbed.Start(t, pipeline.Config{Brief: enrich.Config{Deadline: time.Nanosecond}}).Conn, client.Config{})
	if err == nil {
		_, err = c.Publish(t.Context(), "s", event.Knowledge{Content: "Invoices are rounded by line."})
	}
	if err != nil {
		t.Fatal(err)
	}
	a := newAgent(t, func() (*client.Client, error) { return c, nil })
	a.gets("brief_task", arguments{"subject": "Round invoices"}, "This brief is incomplete", "ran out of time")

	if text := describeBrief(event.Brief{Context: "Some hits", Degraded: true}); !strings.HasPrefix(text, "Some hits\n\nThis brief is incomplete") {
		t.Errorf("with some of its context, it is %q", text)
	}
}
