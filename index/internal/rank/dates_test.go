package rank

import (
	"fmt"
	"testing"
)

func TestDatesAreRead(t *testing.T) {
	for text, want := range map[string]string{
		"since 2025-06-13T10:00":           "[{2025 6 13}]",
		"2025/6/3, 2025.06.30 or 1.2.2025": "[{2025 6 3} {2025 6 30} {2025 2 1}]",
		"on the 14th of March, 2025":       "[{2025 3 14}]",
		"Sept. 3rd, 2024 and Dec 2023":     "[{2024 9 3} {2023 12 0}]",
		"In May 2023, or on May 20":        "[{2023 5 0} {0 5 20}]",
		"on 14 March, in June, in 1999":    "[{0 3 14} {0 6 0} {1999 0 0}]",
		"What broke in May?":               "[{0 5 0}]",
		"from 2025-11":                     "[{2025 11 0}]",
		"2026년 3월 장애, 12월 25일":             "[{2026 3 0} {0 12 25}]",
		"2025年6月14日和2024年":                 "[{2025 6 14} {2024 0 0}]",
		"we may march on port 2025":        "[]",
		"in 20250 rows, in maybe 2000 ms":  "[]",
		"version 2025.13.40":               "[]",
		"2025-06-13 10:41:07 INFO started": "[]",
	} {
		if got := fmt.Sprint(findPeriods(text)); got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}
