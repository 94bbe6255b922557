package remote

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/taskbrief/taskbrief/internal/semantic"
	"github.com/taskbrief/taskbrief/internal/semantic/embed/embedtest"
)

// quota is a provider that takes so many texts, or requests, in each window. It needs no network, so time can be fake.
type quota struct {
	dialect
	window          time.Duration
	texts, requests int
	saysHowLong     bool

	mu                      sync.Mutex
	opened                  time.Time
	usedTexts, usedRequests int
	paid                    map[string]int
}

func (q *quota) RoundTrip(r *http.Request) (*http.Response, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var request wireRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return nil, err
	}
	if time.Since(q.opened) >= q.window {
		q.opened, q.usedTexts, q.usedRequests = time.Now(), 0, 0
	}
	w := httptest.NewRecorder()
	texts, _, _ := q.read(request)
	if q.usedTexts+len(texts) > q.texts || q.usedRequests == q.requests {
		w.WriteHeader(http.StatusTooManyRequests)
		if q.saysHowLong {
			fmt.Fprintf(w, `{"error": {"details": [{"retryDelay": "%.3fs"}]}}`, (q.window - time.Since(q.opened)).Seconds())
		}
		return w.Result(), nil
	}
	q.usedTexts, q.usedRequests = q.usedTexts+len(texts), q.usedRequests+1
	var vectors [][]float32
	for _, text := range texts {
		vectors = append(vectors, embedtest.Vector(text, 16))
		q.paid[text]++
	}
	err := json.NewEncoder(w).Encode(q.write(vectors))
	return w.Result(), err
}

func TestEverythingIsEmbeddedOnceUnderAQuota(t *testing.T) {
	const passages = 250
	for name, c := range map[string]struct {
		*quota
		within time.Duration
	}{
		"100 texts a minute": {&quota{dialect: dialects["gemini"], window: time.Minute, texts: 100, requests: 1000, saysHowLong: true}, 6 * time.Minute},
		"15 texts a minute":  {&quota{dialect: dialects["gemini"], window: time.Minute, texts: 15, requests: 1000, saysHowLong: true}, 50 * time.Minute},
		"a request a second": {&quota{dialect: dialects["mistral"], window: time.Second, texts: 1000, requests: 1}, time.Minute},
		"a request a minute": {&quota{dialect: dialects["openai"], window: time.Minute, texts: 1000, requests: 1}, 20 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			isolate(t)
			synctest.Test(t, func(t *testing.T) {
				c.paid, c.config.Key, c.config.URL = map[string]int{}, testKey, "http://127.0.0.1:1"
				client, err := New(t.Context(), c.config)
				if err != nil {
					t.Fatal(err)
				}
				client.network = c.quota
				engine := semantic.New(semantic.Config{Model: client, Logger: slog.New(slog.DiscardHandler)})
				defer engine.Close()
				session := engine.Open("s", func(from uint32, limit int) (found []semantic.Passage, next uint32, _ error) {
					for next = from; next < passages && len(found) < limit; next++ {
						found = append(found, semantic.Passage{ID: next, Text: fmt.Sprint("This is the note with the number ", next)})
					}
					return found, next, nil
				})
				session.Update(passages, nil)

				started := time.Now()
				for !session.Embedded(passages-1) && time.Since(started) < c.within {
					time.Sleep(time.Second)
				}
				c.mu.Lock()
				defer c.mu.Unlock()
				if t.Logf("%d texts in %s", len(c.paid), time.Since(started)); !session.Embedded(passages - 1) {
					t.Error("the session is not embedded yet")
				}
				for text, times := range c.paid {
					if times > 1 {
						t.Errorf("%q was paid for %d times", text, times)
					}
				}
			})
		})
	}
}
