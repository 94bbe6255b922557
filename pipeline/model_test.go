//go:build unix

package pipeline_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/taskbrief/taskbrief/index"
	"github.com/taskbrief/taskbrief/internal/testbed"
	"github.com/taskbrief/taskbrief/pipeline"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

var seed = flag.Uint64("seed", 1, "seed of the random tests")

func chance(t *testing.T) *rand.Rand {
	t.Logf("replay with -seed %d", *seed)
	return rand.New(rand.NewPCG(*seed, 0))
}

// nonsense is a word that shares nothing with any other.
func nonsense(random *rand.Rand) string {
	const letters = "bcdfghjklmnpqrtvwxz"
	word := make([]byte, 12)
	for i := range word {
		word[i] = letters[random.IntN(len(letters))]
	}
	return string(word)
}

// TestRandomHistoriesMatchAMap holds the worker to a map from session and key to the document's one own word.
func TestRandomHistoriesMatchAMap(t *testing.T) {
	t.Parallel()
	random := chance(t)
	config := pipeline.Config{Index: index.Config{Dir: t.TempDir(), MaxOpen: 2}} // so that indexes are closed and reopened
	w, bed := start(t, config)
	worker := bed.Worker
	model := map[string]map[event.Key]string{"a": {}, "b": {}, "c": {}}
	words := []string{nonsense(random)}

	for step := range 400 {
		session := string(rune('a' + random.IntN(len(model))))
		documents := model[session]
		key := event.Key{Kind: []string{"knowledge", "context", "result"}[random.IntN(3)], ID: fmt.Sprint("d", random.IntN(4))}
		send := func(kind string, body object) {
			body["session_id"] = session
			w.publish([]string{"task." + kind, "task." + kind + "." + session}[random.IntN(2)], body)
		}
		switch roll := random.IntN(100); {
		case roll < 45:
			word := nonsense(random)
			if documents[key], words = word, append(words, word); key.Kind == "result" {
				send("result", object{"task_id": key.ID, "output": word})
			} else {
				send("knowledge", object{"id": key.ID, "kind": key.Kind, "content": word})
			}
		case roll < 52:
			send("forget", object{"id": key.ID, "kind": key.Kind, "erase": roll == 45})
			delete(documents, key)
		case roll < 56:
			send("forget", object{"id": key.ID})
			maps.DeleteFunc(documents, func(held event.Key, _ string) bool { return held.ID == key.ID })
		case roll < 57:
			send("forget", object{"all": true})
			clear(documents)
		case roll < 60:
			check(worker.Stop())
			if roll == 57 {
				check(os.RemoveAll(config.Index.Dir))
			}
			worker = testbed.StartWorker(t, bed.Conn, config)
		default:
			word := words[max(0, len(words)-1-random.IntN(12))] // held here, held elsewhere, replaced or forgotten
			var got, want []event.Key
			for held, its := range documents {
				if its == word {
					want = append(want, held)
				}
			}
			brief := w.brief(session, word)
			for _, hit := range brief.Hits {
				got = append(got, event.Key{Kind: hit.Kind, ID: hit.ID})
			}
			if !slices.Equal(got, want) || brief.Degraded {
				t.Fatalf("step %d, session %s: got %v with warnings %v, want %v", step, session, got, brief.Warnings, want)
			}
		}
	}
}
