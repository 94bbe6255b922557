package scrub

import "strings"

// looseRules also match ordinary code and prose: any odd value under a name with "key" or "api" in it, and any
// method of 24 characters on a receiver named s.
var looseRules = []string{"generic-api-key", "vault-service-token"}

var (
	// words matches a value made of words and small numbers, such as an identifier, a file name or a version.
	words = lazy(`^(?:[A-Z]?[a-z]{2,}|[A-Z]{2,}|[a-zA-Z]?\d{1,4}[a-z]?[._=-]|[._=-][a-zA-Z]?\d{1,4}|[._=-])+\d{0,4}$`)
	// selector matches a field or a constant in code.
	selector = lazy(`^[a-zA-Z_]\w{0,15}(?:\.[a-zA-Z_]\w{0,30})+$`)
	digest   = lazy(`^(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]+)$`)
	secretly = lazy(`(?i)secret|passw|token|cred|auth|(?:api|access|private|app|client|master|licen[sc]e|sign\w*|crypt\w*|subscription)[ _.-]?key|(?-i:[A-Z]_KEY)`)
)

// isOrdinary tempers the loose rules. What an agent would come looking for stays: identifiers, and hashes and UUIDs
// whose name does not call them secret.
func isOrdinary(name, value string) bool {
	isInProse := strings.Contains(name, ",") || strings.Count(strings.TrimRight(name, " \t=:>'\"`"), " ") > 1
	if digest().MatchString(value) {
		return isInProse || !secretly().MatchString(name)
	}
	quoted := strings.TrimRight(name, "\"'`") != name
	return hasFewFlips(value) && (!quoted && selector().MatchString(value) || words().MatchString(value))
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
