package scrub

import (
	"regexp"
	"strings"
)

// credential is a secret that only its place gives away. The rule set, made for scanning repositories, passes over
// these: a password need not look random.
type credential struct {
	// triggers are the spellings at which pattern is tried. Its last group that matched is the secret.
	triggers []string
	pattern  func() *regexp.Regexp
	// The pattern is spared unless one of signs stands within so many bytes.
	signs   string
	within  int
	accepts func(before, value string) bool
}

const (
	credentialReach = 4 << 10
	assignedValue   = `\\?["']?[ \t]{0,9}(?:=>|:=|=|:)[ \t]{0,9}(?:\\?"([^"\\\s]{4,200})\\?"|'([^'\s]{4,200})'|([^\s"'\x60,;&\\]{4,200}))`
)

var credentials = []credential{
	{
		triggers: []string{"://"},
		signs:    "@", within: 512,
		pattern: lazy(`^://[^\s/:"'<>\[]{0,200}:([^\s"'<>/]{1,300}|[^\s"'<>@]{1,100})@[\w\[]`),
		accepts: func(_, value string) bool { return !portThenPath().MatchString(value) },
	},
	{
		triggers: []string{"assword", "ASSWORD", "asswd", "ASSWD", "assphrase", "ASSPHRASE", "_PASS"},
		signs:    "=:", within: 24,
		pattern: lazy(`^\w{5,9}?` + assignedValue),
		accepts: isPassword,
	},
	{
		triggers: []string{"ecret", "ECRET"},
		signs:    "=:", within: 32,
		pattern: lazy(`^(?i:ecret(?:[_-]?(?:access[_-]?)?key)?)` + assignedValue),
		accepts: func(before, value string) bool { return digits.count(value) > 0 && isPassword(before, value) },
	},
	{
		triggers: []string{"Bearer ", "bearer "},
		signs:    digitBytes + upperBytes, within: 32,
		pattern: lazy(`^.earer +([\w+/~.-]{15,}[\w+/~-]=*)`),
		accepts: func(_, value string) bool { return digits.count(value) > 0 || !hasFewFlips(value) },
	},
	{
		triggers: []string{"uthorization"},
		signs:    ":=,", within: 16,
		pattern: lazy(`^uthorization\\?["']?[:=,] ?\\?["']?(?i:basic|token) +([\w+/~.-]{7,}[\w+/~-]=*)`),
		accepts: func(_, value string) bool { return digits.count(value) > 0 || !hasFewFlips(value) },
	},
	{
		// Model providers share this prefix, and change what follows it faster than rule sets do.
		triggers: []string{"sk-"},
		signs:    digitBytes, within: 128,
		pattern: lazy(`^(sk-(?:[a-z0-9]{2,8}-){0,2}[\w-]{24,})`),
		accepts: func(before, value string) bool {
			return before == "" && digits.count(value) > 0 && alphanumeric.nextRun(value, 0, minLetterTokenBytes).end > 0
		},
	},
}

var (
	portThenPath = lazy(`^(?i:\d{1,5}|port)[/?#,;]`)
	// placeholder matches a variable, a template or a mask, where the secret itself is not.
	placeholder = lazy(`^(?:\$[{(]|\$[A-Z_]+$|\$[a-z_]+$|[{<\[(]|%[\w(]+\)?[%s]?$|#\{|[*x.•…]+$)`)
)

func findCredentials(s string) (found []span) {
	for _, c := range credentials {
		for _, trigger := range c.triggers {
			done := 0
			for at := range occurrences(s, trigger) {
				if at < done || !strings.ContainsAny(s[at:min(len(s), at+c.within)], c.signs) {
					continue
				}
				var secret span
				if secret, done = c.find(s, at); secret.end > 0 {
					found = append(found, secret)
				}
			}
		}
	}
	return found
}

// find tries the pattern at an offset, and says where to go on.
func (c credential) find(s string, at int) (secret span, next int) {
	groups := c.pattern().FindStringSubmatchIndex(s[at:min(len(s), at+credentialReach)])
	if groups == nil {
		return span{}, at + 1
	}
	for groups[len(groups)-1] < 0 {
		groups = groups[:len(groups)-2]
	}
	secret = span{at + groups[len(groups)-2], at + groups[len(groups)-1]}
	start := at
	for start > max(0, at-nameReach) && alphanumeric[s[start-1]] && (start < 2 || s[start-2] != '\\') {
		start--
	}
	if value := s[secret.start:secret.end]; placeholder().MatchString(value) || !c.accepts(s[start:secret.start], value) {
		return span{}, secret.end
	}
	return secret, secret.end
}

// isPassword tells a literal from the code or prose that may follow "password:".
func isPassword(before, value string) bool {
	lower := strings.ToLower(value)
	if digits.count(value) == 0 && (strings.Contains(lower, "pass") || lower == "true" || lower == "false" || lower == "null") {
		return false // the name of a field or a setting
	}
	if strings.HasSuffix(before, `"`) || strings.HasSuffix(before, `'`) {
		return true
	}
	if strings.ContainsAny(value, "([") || value[0] == '/' || value[0] == '=' || value[0] == ':' || selector().MatchString(value) {
		return false
	}
	inEnvironment := strings.HasSuffix(before, "=") && lowercase.count(before) == 0 && !strings.Contains(before, " ")
	return inEnvironment || digits.count(value) > 0 && len(value) >= 6
}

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
