package textfile

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// summary lists each object's line and its field a.
func summary(text string) (string, error) {
	file, err := Read("f", strings.NewReader(text))
	if err != nil {
		return "", err
	}
	objects, err := file.Objects()
	var out []string
	for _, object := range objects {
		out = append(out, fmt.Sprintf("%d:%s", object.Line, String(object.Fields()["a"])))
	}
	return strings.Join(out, " "), err
}

func TestLayoutsAndEncodings(t *testing.T) {
	const clean = "{\"a\":\"é\"}\n{\"a\":2}\n"
	marked, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for text, want := range map[string]string{
		clean: "1:é 2:2", marked: "1:é 2:2",
		"\uFEFF{\"a\":\"é\"}\r\n\r\n\uFEFF{\"A\":2}":      "1:é 3:2",
		"{\"a\":\"é\"}\r{\"a\":2}":                        "1:é 2:2",
		"[\n {\n  \"a\": \"é\"\n },\n {\"a\": 2},\n]\n":   "2:é 5:2",
		"\x1e{\"a\":1}\n\x1e{\"a\":2}\n":                  "1:1 2:2",
		"# notes\n{\n\"a\":\"é\"\n}{\"a\":2} // the last": "2:é 4:2",
		"": "",
	} {
		if got, err := summary(text); err != nil || got != want {
			t.Errorf("%q: got %q, %v, want %q", text, got, err, want)
		}
	}
}

func TestFaultsNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"{}\n{\"a\":1,}\n":        "line 2: not valid JSON",
		"{}\n{\"a\":1\n{}":        "line 3: the object that starts on line 2",
		"{}\n\n{\"a\":\"cut":      "line 3: the object that starts here",
		"\n[{},\n{}":              "line 2: the array",
		"{}\nid,title":            "line 2: this is not a JSON object",
		"{}\n{\"a\":\"\xe9\"}":    "line 2: the text is not UTF-8",
		"\uFEFF{\"a\":\"\xe9\"}":  "line 1: the text is not UTF-8",
		"```json\n{}\n```":        "line 1: this is not a JSON object",
		"[[{}]]":                  "line 1: this is not a JSON object",
		"\x7fELF\x02\x00\x00\x00": "not text",
	} {
		if _, err := summary(text); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
