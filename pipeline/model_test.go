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
	"time"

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

// stored is a document in the model. It has one word of its own.
type stored struct {
	word, supersedes, tag string
	step                  int
	pinned, expired       bool
}

type holdings map[event.Key]stored

// reachable adds a document and all that overrule it, directly or not.
func (h holdings) reachable(key event.Key, found map[event.Key]bool) map[event.Key]bool {
	found[key] = true
	for other, d := range h {
		if d.supersedes == key.ID && !found[other] {
			h.reachable(other, found)
		}
	}
	return found
}

// holds says that whatever overrules a document is older, and overruled by it in turn.
func (h holdings) holds(key event.Key) bool {
	for other := range h.reachable(key, map[event.Key]bool{}) {
		if h[other].step > h[key].step || !h.reachable(other, map[event.Key]bool{})[key] {
			return false
		}
	}
	return true
}

// brief returns what a task of one word is given, newest first.
func (h holdings) brief(word, excludeTag string) (pinned, hits []event.Key) {
	const maxHeirs = 3
	heirs := 0
	for _, key := range slices.SortedFunc(maps.Keys(h), func(a, b event.Key) int { return h[b].step - h[a].step }) {
		isHeir := false
		for matched, d := range h {
			isHeir = isHeir || d.word == word && h.reachable(matched, map[event.Key]bool{})[key] && h.holds(key)
		}
		if isHeir {
			heirs++
		}
		switch d := h[key]; {
		case !h.holds(key) || d.expired || d.tag == excludeTag:
		case d.pinned:
			pinned = append(pinned, key)
		case isHeir && heirs <= maxHeirs:
			hits = append(hits, key)
		}
	}
	return pinned, hits
}

func keysOf(hits []event.Hit) (keys []event.Key) {
	for _, hit := range hits {
		keys = append(keys, event.Key{Kind: hit.Kind, ID: hit.ID})
	}
	return keys
}

// TestRandomHistoriesMatchAMap holds the worker to a plain model of each session.
func TestRandomHistoriesMatchAMap(t *testing.T) {
	t.Parallel()
	random := chance(t)
	config := pipeline.Config{Index: index.Config{Dir: t.TempDir(), IdleAfter: time.Millisecond}} // so that indexes are closed and reopened
	w, bed := start(t, config)
	worker := bed.Worker
	model := map[string]holdings{"a": {}, "b": {}, "c": {}}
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
			d := stored{word: nonsense(random), step: step, tag: []string{"red", "blue"}[random.IntN(2)], pinned: random.IntN(8) == 0, expired: random.IntN(8) == 0}
			if random.IntN(3) == 0 {
				d.supersedes = fmt.Sprint("d", random.IntN(4))
			}
			body := object{"supersedes": d.supersedes, "tags": d.tag, "pinned": d.pinned, "expires": map[bool]string{true: "2020-01-01", false: "2999-01-01"}[d.expired]}
			if documents[key], words = d, append(words, d.word); key.Kind == "result" {
				body["task_id"], body["output"] = key.ID, d.word
				send("result", body)
			} else {
				body["id"], body["kind"], body["content"] = key.ID, key.Kind, d.word
				send("knowledge", body)
			}
		case roll < 52:
			send("forget", object{"id": key.ID, "kind": key.Kind, "erase": roll == 45})
			delete(documents, key)
		case roll < 56:
			send("forget", object{"id": key.ID})
			maps.DeleteFunc(documents, func(held event.Key, _ stored) bool { return held.ID == key.ID })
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
			excludeTag := []string{"red", "green"}[random.IntN(2)]
			brief := w.brief(session, word, object{"auto_search": object{"exclude_tags": excludeTag}})
			pinned, hits := documents.brief(word, excludeTag)
			if !slices.Equal(keysOf(brief.Hits), hits) || !slices.Equal(keysOf(brief.Pinned), pinned) || brief.Degraded {
				t.Fatalf("step %d, session %s: got %v and pinned %v with warnings %v, want %v and %v", step, session, keysOf(brief.Hits), keysOf(brief.Pinned), brief.Warnings, hits, pinned)
			}
		}
	}
}
