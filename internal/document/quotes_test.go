package document

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestQuotesGoByTheRecordWhereThereIsOne(t *testing.T) {
	const task = `{"id":"t","attempt":2,"depends_on":["held","cut","late"],"brief":{"missing":["late"],"dropped":[{"kind":"knowledge","id":"near"}]`
	always := []string{"mention knowledge near 0", "mention task t 0"}
	for name, c := range map[string]struct {
		record string
		want   []string
	}{
		"recorded": {
			`,"options":{},"results":[{"kind":"result","id":"held","via":"dependency","seq":7}]`,
			[]string{"dependency result held 7", "mention task held 0"},
		},
		"emptied to fit": {`,"omitted":["results","options"]`, nil},
		"from an earlier release": {"", []string{
			"dependency result held 0", "mention task held 0", "dependency result cut 0", "mention task cut 0", "previous attempt result t 0", "mention task t 0",
		}},
	} {
		var ready event.Ready
		if err := json.Unmarshal([]byte(task+c.record+"}}"), &ready); err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, q := range Quotes(ready, "s", "s") {
			got = append(got, fmt.Sprint(q.Place, " ", q.Kind, " ", q.ID, " ", q.Seq))
		}
		if want := slices.Concat(c.want, always); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
		if other := Quotes(ready, "s", "shared-x"); other != nil {
			t.Errorf("%s: a scope is quoted: %v", name, other)
		}
	}
}

func TestAPlaceQuotesItsFileOnce(t *testing.T) {
	ready := event.Ready{Brief: event.Brief{
		Hits:   []event.Hit{{Kind: event.KindCode, ID: "quoted.go"}},
		Places: []event.Place{{Path: "quoted.go"}, {Path: "named.go"}, {Path: "named.go"}, {Path: "lib.go", Scope: "shared-x"}},
	}}
	for session, want := range map[string][]string{"s": {"hit quoted.go", "place named.go"}, "shared-x": {"place lib.go"}} {
		var got []string
		for _, q := range Quotes(ready, "s", session) {
			if q.Place != Mention {
				got = append(got, string(q.Place)+" "+q.ID)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", session, got, want)
		}
	}
}
