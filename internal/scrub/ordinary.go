package scrub

import "strings"

var (
	// words matches a value made of words and small numbers, such as an identifier, a file name or a version.
	words = lazy(`^(?:[A-Z]?[a-z]{2,}|[A-Z]{2,}|[a-zA-Z]?\d{1,4}[a-z]?[._=-]|[._=-][a-zA-Z]?\d{1,4}|[._=-])+\d{0,4}$`)
	// selector matches a field or a constant in code.
	selector = lazy(`^[a-zA-Z_]\w{0,15}(?:\.[a-zA-Z_]\w{0,30})+$`)
	digest   = lazy(`^(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]+)$`)
	secretly = lazy(`(?i)secret|passw|token|cred|auth|(?:api|access|private|app|client|master|licen[sc]e|sign\w*|crypt\w*|subscription)[ _.-]?key|(?-i:[A-Z]_KEY)`)
)

// isOrdinary tempers the rule that takes any odd value under a name with "key" or "api" in it for a secret. What an
// agent would come looking for stays: identifiers, and hashes and UUIDs whose name does not call them secret.
func isOrdinary(name, value string) bool {
	inProse := strings.Contains(name, ",") || strings.Count(strings.TrimRight(name, " \t=:>'\"`"), " ") > 1
	if digest().MatchString(value) {
		return inProse || !secretly().MatchString(name)
	}
	quoted := strings.ContainsAny(name[len(name)-1:], "\"'`")
	return !quoted && selector().MatchString(value) || hasFewFlips(value) && words().MatchString(value)
}

// hasFewFlips reports whether a value stays in one case for as long as words do, and random letters do not.
func hasFewFlips(value string) bool {
	flips := 0
	for i := 1; i < len(value); i++ {
		if lowercase[value[i-1]] && uppercase[value[i]] {
			flips++
		}
	}
	return 6*flips <= len(value)
}

var lowercase, uppercase = setOf(lowerBytes), setOf(upperBytes)
