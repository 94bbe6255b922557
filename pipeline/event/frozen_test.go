package event

import "testing"

func TestStoredEncodingsKeepTheirText(t *testing.T) {
	for stored, want := range map[string]string{
		"\uFEFF{}":                   "{}",
		"\xff\xfe{\x00}\x00":         "{}",
		"\xfe\xff\x00{\x00}":         "{}",
		"{\x00}\x00":                 "{}",
		"\x00{\x00}\x00":             "{}", // an odd last byte is dropped
		"{\x00\x00\xd8}\x00":         "{\uFFFD}",
		"{\x00\x3d\xd8\x00\xde}\x00": "{😀}",
		"{\xff\xfe\xe9}":             "{\uFFFD}", // one mark for a whole run of stray bytes
	} {
		if got := string(asUTF8([]byte(stored))); got != want {
			t.Errorf("%q reads as %q, want %q", stored, got, want)
		}
	}
	if got := tidy("\uFEFFe\u0301\r\n\r"); got != "é\n\r" {
		t.Errorf("tidy gives %q", got)
	}
}
