//go:build unix

package local

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

func processorMilliseconds(b *testing.B) float64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e6
}

// testdata/speed.py runs this beside ONNX Runtime.
func BenchmarkRealModel(b *testing.B) {
	m := realModel(b)
	for _, tokens := range []int{16, 128, 256} {
		b.Run(fmt.Sprint(tokens, " tokens"), func(b *testing.B) {
			text := strings.Repeat("lease ", tokens-2)
			vectorOf(b, m, text)
			started := processorMilliseconds(b)
			for b.Loop() {
				vectorOf(b, m, text)
			}
			b.ReportMetric((processorMilliseconds(b)-started)/float64(b.N), "cpu-ms/op")
		})
	}
}
