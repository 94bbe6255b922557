package enrich_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/taskbrief/taskbrief/enrich"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/text/chunk"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// fullBrief has every part, and every kind of entry.
func fullBrief(t *testing.T, locale string) event.Brief {
	w := newWorld(t,
		segment("chat-1", "Choosing a webhook retry policy", "How long should we retry?", "A day.\nThen park the delivery."),
		event.Result{TaskID: "queue", Subject: "Add the delivery queue", Output: "Deliveries go through `outbox`.\n\n# Open points\nNone."},
		event.Result{TaskID: "me", Attempt: 1, Status: "timeout", Error: "the suite hung in TestBackoff"},
	)
	found := search.Found{
		Ranked: []search.Match{
			match("knowledge", "k-1", 0.912, search.Excerpt{Title: "Partner limits", Text: `Partners take "ten" calls a second, C:\new.`}),
			match("result", "t-7", 0.8, search.Excerpt{Title: "Retry at once", Time: time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC), Files: []string{"hooks/send.py"}, Task: "Stop losing deliveries.", Text: "Partners blocked us.", Failed: true, Status: "failed"}),
			match("code", "hooks/send.py", 0.64, search.Excerpt{Text: "# Posts once.\ndef send(url):\n    \"```\"", StartLine: 12, EndLine: 14}),
			match("task", "t-9", 0.4, search.Excerpt{Title: "Sign webhooks", Text: "Add an HMAC header."}),
		},
		Places: []search.Match{
			match("code", "hooks/send.py", 0.64, search.Excerpt{Declaration: chunk.Declaration{Name: "send", StartLine: 12, EndLine: 14}}),
			match("code", "hooks/outbox.py", 0.2, search.Excerpt{Declaration: chunk.Declaration{Name: "drain", Parent: "Outbox", StartLine: 40, EndLine: 71}}),
		},
		Exact: []search.Match{match("tool_result", "run-3", 0.1, search.Excerpt{Title: "bash", Text: "ERR_HOOK_42: gave up"})},
	}
	return briefWith(t, enrich.Config{Locale: locale}, w.scripted(found), event.Task{
		Subject: "Retry webhook deliveries", Description: "Back off exponentially.", Role: "code", Attempt: 2, DependsOn: []string{"queue", "later"},
		Context:    []event.ContextDocument{{Title: "House rules", Content: "No new services."}},
		AutoSearch: event.Options{Sections: new(true)},
	})
}

func TestLayoutMatchesTheGoldenFiles(t *testing.T) {
	for _, locale := range []string{"en", "ko"} {
		brief, file := fullBrief(t, locale), "testdata/prompt."+locale+".md"
		if *update {
			if err := os.WriteFile(file, []byte(brief.Prompt), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		same(t, file, brief.Prompt, strings.ReplaceAll(string(want), "\r\n", "\n"))
		holds(t, brief.Prompt, brief.Context)
	}
}

func TestTheBriefListsItsParts(t *testing.T) {
	brief := fullBrief(t, "en")
	var sections []string
	for _, section := range brief.Sections {
		sections = append(sections, section.Type+":"+section.ID)
	}
	same(t, "sections", strings.Join(sections, ", "),
		"hit:k-1, hit:t-7, hit:hooks/send.py, hit:t-9, hit:run-3, places:, segment:chat-1, context:House rules, dependency:queue, attempt:me")
	same(t, "messages", len(brief.Sections[6].Messages), 2)
	code := brief.Hits[2]
	same(t, "code", fmt.Sprint(code.Path, " ", code.StartLine, code.EndLine), "hooks/send.py 12 14")
	same(t, "via", brief.Hits[4].Via, "exact")
	same(t, "missing", fmt.Sprint(brief.Missing), "[later]")
}

func TestAnEmptyBriefHasEmptyLists(t *testing.T) {
	brief := newWorld(t).brief(event.Task{Subject: "a"})
	encoded, _ := json.Marshal(brief)
	lacks(t, string(encoded), "null", "dropped", "sections")
	same(t, "context", brief.Context, "")
	same(t, "tokens", brief.Tokens, 0)
}

func TestTheCallersTextIsNeitherCutNorCounted(t *testing.T) {
	text := strings.Repeat("# mine\r\n---\n", 5000)
	brief := newWorld(t).brief(event.Task{Subject: "Read", Context: []event.ContextDocument{{Content: text}}, AutoSearch: event.Options{TokenBudget: new(0)}})
	same(t, "context is the caller's", brief.Context == text, true)
	same(t, "tokens", brief.Tokens, 0)
}

func TestAnEchoedBriefIsScrubbed(t *testing.T) {
	asJSON := func(text string) string {
		encoded, _ := json.Marshal(map[string]string{"echo": text})
		return string(encoded)
	}
	forms := map[string]func(string) string{
		"as it is":   func(text string) string { return text },
		"CRLF":       strings.NewReplacer("\n", "\r\n").Replace,
		"indented":   func(text string) string { return "    " + strings.ReplaceAll(text, "\n", "\n    ") },
		"quoted":     func(text string) string { return "> " + strings.ReplaceAll(text, "\n", "\n> ") },
		"JSON":       asJSON,
		"JSON twice": func(text string) string { return asJSON(asJSON(text)) },
		"ASCII JSON": func(text string) (escaped string) {
			for _, unit := range utf16.Encode([]rune(asJSON(text))) {
				if unit < 0x80 {
					escaped += string(rune(unit))
				} else {
					escaped += fmt.Sprintf(`\u%04x`, unit)
				}
			}
			return escaped
		},
	}
	for _, locale := range []string{"en", "ko"} {
		brief := fullBrief(t, locale)
		block, _, _ := strings.Cut(brief.Context, "\n\n---\n\n## ")
		for name, form := range forms {
			t.Run(locale+"/"+name, func(t *testing.T) {
				for _, echo := range []string{block, brief.Context, brief.Prompt} {
					got := scrub.Text("I was told:\n" + form(echo) + "\n\nRenamed a variable.")
					holds(t, got, "I was told:", "Renamed a variable.")
					lacks(t, got, "Discovered", "Partner", "HMAC", "def send", "ERR_HOOK", "A day", "outbox", "TestBackoff", "engineer", "deliveries\\\"", "###")
				}
				holds(t, scrub.Text(form(brief.Prompt)), "No new services.", "Back off exponentially.")
			})
		}
		same(t, "the rest", scrub.Text("a "+block+" b"), "a  b")
	}
}
