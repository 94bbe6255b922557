package scrub

import "strings"

// between matches what may stand between the lines of a key: in a file, a comment, a quote or a string literal.
const between = `(?:[\s"'+,>#*]|\\+[nr])`

var (
	keyStart = lazy(`^-----BEGIN[ A-Z0-9]{0,40}PRIVATE KEY(?: BLOCK)?-----(?:` + between + `|[A-Z][\w-]+: [^\n\\]*)*`)
	keyLines = lazy(`^[A-Za-z0-9+/=]{20,}(?:(?:` + between + `|\\)+[A-Za-z0-9+/=]{20,})*`)
)

// findPrivateKeys finds the body of each PEM private key, also where the output that held it was cut short.
func findPrivateKeys(s string) (found []span) {
	const begin = "-----BEGIN"
	for at := strings.Index(s, begin); at >= 0; {
		next := indexFrom(s, begin, at+1)
		block := s[at:]
		if next >= 0 {
			block = s[at:next]
		}
		if start := len(keyStart().FindString(block)); start > 0 {
			if size := len(keyLines().FindString(block[start:])); size > 0 {
				// The last line may be short.
				if rest := strings.Index(block[start+size:], "-----END"); rest >= 0 && rest < 200 {
					size += len(strings.TrimRight(block[start+size:start+size+rest], " \t\r\n"))
				}
				found = append(found, span{at + start, at + start + size})
			}
		}
		at = next
	}
	return found
}
