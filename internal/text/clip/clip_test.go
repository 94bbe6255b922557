package clip

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestBufferKeepsBothEndsHoweverItIsWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		text, limit := strings.Repeat("a한é😀", random.IntN(40)), 2+2*random.IntN(100)
		b := NewBuffer(limit)
		for rest := text; rest != ""; {
			size := min(1+random.IntN(150), len(rest))
			fmt.Fprint(b, rest[:size])
			rest = rest[size:]
		}
		got := b.String()
		if got != Middle(text, limit) {
			t.Fatalf("limit %d: in pieces %q, at once %q", limit, got, Middle(text, limit))
		}
		if len(text) <= limit {
			if got != text {
				t.Fatalf("limit %d changed %q to %q", limit, text, got)
			}
			continue
		}
		lines := strings.Split(got, "\n")
		head, mark, tail := lines[0], lines[1], lines[2]
		kept := len(head) + len(tail)
		if !strings.HasPrefix(text, head) || !strings.HasSuffix(text, tail) || kept > limit || kept < limit-8 ||
			mark != fmt.Sprintf("[… %d bytes left out …]", len(text)-kept) {
			t.Fatalf("limit %d cut %q to %q", limit, text, got)
		}
	}
}
