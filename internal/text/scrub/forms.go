package scrub

import (
	"regexp"
	"strings"
)

// form is a fixed shape of text with a credential in it, such as a URL.
type form struct {
	triggers []string
	// pattern is tried where a trigger starts. Its last group that matched is the secret.
	pattern func() *regexp.Regexp
	// preceding takes the place of pattern for a secret that ends where the trigger starts.
	preceding func() *regexp.Regexp
	// The pattern is spared unless one of signs stands within so many bytes.
	signs   string
	within  int
	accepts func(value string) bool
}

const formReach = 4 << 10

var portThenPath = lazy(`^(?i:\d{1,5}|port)[/?#,;]`)

var forms = []form{
	{
		triggers: []string{"://", `:\/`, `:\\/`, `:\\\\/`}, signs: "@", within: 512,
		pattern: lazy(`^:\\*/\\*/[^\s/:"'<>\[]{0,200}:([^\s"'<>/]{1,300}|[^\s"'<>@]{1,100})@[\w\[/$({]`),
		accepts: func(value string) bool { return !portThenPath().MatchString(value) },
	},
	{ // a token in place of the user
		triggers: []string{"://"}, signs: "@", within: 256,
		pattern: lazy(`^://([\w-]{16,200})(?::|:x-oauth-basic)?@`),
		accepts: looksRandom,
	},
	{ // Go's driver for MySQL
		triggers:  []string{"@tcp(", "@unix("},
		preceding: lazy(`\w:([^\s"'\x60]+)$`),
		accepts:   isLiteral,
	},
	{
		triggers: []string{"oracle:"}, signs: "@", within: 128,
		pattern: lazy(`^oracle:\w+:\w+/([^\s@]+)@`),
		accepts: isLiteral,
	},
	{ // .pgpass
		triggers: []string{":5432:"},
		pattern:  lazy(`^:5432:[a-zA-Z_*][\w-]*:[a-zA-Z_*][\w.@-]*:([^\s"'\\]+)`),
		accepts:  isLiteral,
	},
	{ // a cookie jar
		triggers: []string{"\tTRUE\t", "\tFALSE\t"},
		pattern:  lazy(`^\t[A-Z]+\t/\S*\t(?:TRUE|FALSE)\t\d+\t\S+\t(\S+)`),
		accepts:  looksRandom,
	},
	{ // a signed URL
		triggers: []string{"sig=", "signature="},
		pattern:  lazy(`^\w+=([\w%+/=~-]{16,})`),
		accepts:  looksRandom,
	},
	{
		triggers: []string{"identified "}, signs: `'"`, within: 64,
		pattern: lazy(`^(?:IDENTIFIED (?:WITH \w+ )?BY +(?:'((?:[^'\n]|'')+)'|\\*"([^"\n]*[^"\n\\]))|` +
			`identified (?:with \w+ )?by +'([^'\n]+)'(?: ?;|\\*"| with))`),
		accepts: isLiteral,
	},
	{
		triggers: []string{"IDENTIFIED BY "},
		pattern:  lazy(`^IDENTIFIED BY (\w*[a-z\d][\w#$]*)`),
		accepts:  isLiteral,
	},
	{
		triggers: []string{"basicauth(", "networkcredential(", "auth=(", "auth = (", ".login("}, signs: `'"`, within: 64,
		pattern: lazy(`^[^(]+\([^,()\n]{1,80}, ?\\*["']([^"'\s\\]{4,200})\\*["']\)`),
		accepts: func(value string) bool { return !namesPassword(value) },
	},
	{
		triggers: []string{"bearer "}, signs: digitBytes + upperBytes, within: 32,
		pattern: lazy(`^\w+ +([\w+/~.-]{15,}[\w+/~-]=*)`),
		accepts: func(value string) bool { return digits.count(value) > 0 || !hasFewFlips(value) },
	},
	{
		// Model providers share this prefix, and change what follows it faster than rule sets do.
		triggers: []string{"sk-"}, signs: digitBytes, within: 128,
		pattern: lazy(`^(sk-(?:[a-z0-9]{2,8}-){0,2}[\w-]{24,})`),
		accepts: func(value string) bool {
			return digits.count(value) > 0 && alphanumeric.nextRun(value, 0, minLetterTokenBytes).end > 0
		},
	},
}

func (f form) find(c *credentials, at int) (next int) {
	if f.signs != "" && !strings.ContainsAny(c.after(at, f.within), f.signs) || c.after(at, 3) == "sk-" && !c.startsWord(at) {
		return at
	}
	pattern, from, text := f.pattern, at, c.after(at, formReach)
	if f.preceding != nil {
		pattern, text = f.preceding, c.before(at, 128)
		from -= len(text)
	}
	groups := pattern().FindStringSubmatchIndex(text)
	if groups == nil {
		return at
	}
	for groups[len(groups)-1] < 0 {
		groups = groups[:len(groups)-2]
	}
	secret := span{from + groups[len(groups)-2], from + groups[len(groups)-1]}
	c.addIf(value{span: secret}, f.accepts)
	return secret.end
}
