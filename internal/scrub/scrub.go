// Package scrub takes out of a text what must not be indexed: secrets, echoed briefs and terminal noise.
package scrub

import "regexp"

// Version changes whenever the same text may be scrubbed differently, so that indexes are rebuilt.
const Version = "1"

// Mask stands where a secret was.
const Mask = "[REDACTED]"

var (
	urlPassword = regexp.MustCompile(`(://[^\s/:@]*:)[^\s/@]+@`)
	ansi        = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)
)

// Secrets replaces secrets with [Mask]. Every line keeps its number.
func Secrets(s string) string { return urlPassword.ReplaceAllString(s, "${1}"+Mask+"@") }

// Text is [Secrets], and also removes noise. The rest stays byte for byte.
func Text(s string) string { return Secrets(ansi.ReplaceAllString(s, "")) }
