package analysis

import (
	"encoding/json"
	"strings"
)

// maxEncodings is how many times over a text may have been put in a JSON string.
const maxEncodings = 3

// Unescape spells out the escapes in the JSON strings of a text, so that "full\nquota" and "\uc778\uc99d" are words.
// The text need not be JSON as a whole: it may be a log, or cut short.
func Unescape(text string) (_ string, changed bool) {
	for range maxEncodings {
		plain := unescapeOnce(text)
		if len(plain) == len(text) {
			break
		}
		text, changed = plain, true
	}
	return text, changed
}

func unescapeOnce(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var out strings.Builder
	done := 0
	for at := 0; ; {
		open := strings.IndexByte(text[at:], '"')
		if open < 0 {
			return out.String() + text[done:]
		}
		start := at + open + 1
		end, escaped := stringEnd(text, start)
		var plain string
		if escaped && isJSONValue(text[:start-1]) && json.Unmarshal([]byte(`"`+text[start:end]+`"`), &plain) == nil {
			out.WriteString(text[done:start])
			out.WriteString(plain)
			done = end
		}
		at = min(end+1, len(text))
	}
}

// stringEnd returns the offset of the closing quote, or of the end of the line.
func stringEnd(text string, at int) (end int, escaped bool) {
	for ; at < len(text) && text[at] != '"' && text[at] != '\n'; at++ {
		if text[at] == '\\' && at+1 < len(text) {
			at, escaped = at+1, true
		}
	}
	return at, escaped
}

// isJSONValue tells from what precedes a string whether it is in JSON, and not in code or in a quoted Windows path.
func isJSONValue(before string) bool {
	before = strings.TrimRight(before, " \t\r\n")
	return strings.HasSuffix(before, `":`) || strings.HasSuffix(before, `[`) || strings.HasSuffix(before, `",`)
}
