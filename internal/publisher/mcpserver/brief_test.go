package mcpserver

import (
	"testing"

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
