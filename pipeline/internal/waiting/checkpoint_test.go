package waiting

import (
	"slices"
	"testing"
)

func TestACheckpointKeepsItsSequences(t *testing.T) {
	want := []uint64{1, 2, 130, 1 << 40}
	if got := (&checkpoint{Tasks: packSeqs(want)}).seqs(); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
