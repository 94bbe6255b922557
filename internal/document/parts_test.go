package document

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestPiecesFitAndJoin(t *testing.T) {
	alphabet := []string{"a", "word ", "\n", "\"", "\x01", "한", "😀", "<", "\u2028", "q\u0301"}
	for seed := range uint64(200) {
		chance := rand.New(rand.NewPCG(seed, 0))
		text := func() string {
			var b strings.Builder
			for letters, n := alphabet[chance.IntN(len(alphabet)):], chance.IntN(2000); n > 0; n-- {
				b.WriteString(letters[chance.IntN(len(letters))])
			}
			return b.String()
		}
		document := event.Knowledge{ID: "d", Title: "T", Content: text(), Messages: []event.Message{{Role: "user", Content: text()}, {}, {Content: text()}}}
		limit := 400 + chance.IntN(2000)
		pieces, err := Split(document, limit)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		var content, said string
		for _, piece := range pieces {
			piece.Part = math.MaxInt32
			var body bytes.Buffer
			encoder := json.NewEncoder(&body)
			encoder.SetEscapeHTML(false)
			if err := encoder.Encode(piece); err != nil || body.Len()-1 > limit || strings.HasPrefix(piece.Content, "\u0301") {
				t.Fatalf("seed %d: %d bytes of %d, starting %.10q: %v", seed, body.Len(), limit, piece.Content, err)
			}
			content += piece.Content
			for _, message := range piece.Messages {
				said += message.Content
			}
		}
		if content != document.Content || said != document.Messages[0].Content+document.Messages[2].Content {
			t.Fatalf("seed %d: the pieces do not join to the document", seed)
		}
	}
}

func TestOversizedTitleIsRefused(t *testing.T) {
	if _, err := Split(event.Knowledge{Title: strings.Repeat("t", 1000), Content: "c"}, 1100); err == nil {
		t.Error("got no error")
	}
}
