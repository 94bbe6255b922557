package scrub

import (
	"regexp"
	"strings"
)

// form is a fixed shape of text with a credential in it, such as a URL.
type form struct {
	triggers []string
	// startsWord says that a trigger does not count within a word.
	startsWord bool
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
		triggers: []string{"@tcp(", "@unix("}, signs: ":", within: 128,
		preceding: lazy(`\w:([^\s"'\x60]+)$`),
		accepts:   isLiteral,
	},
	{
		triggers: []string{"oracle:"}, signs: "@", within: 128,
		pattern: lazy(`^oracle:\w+:\w+/([^\s@]+)@`),
		accepts: isLiteral,
	},
	{ // a database's address without a scheme
		triggers: []string{":5432", ":3306", ":6379", ":27017"}, signs: "@", within: 128,
		preceding: lazy(`(?:^|[\s"'=])\w+:([^\s"'/]+)@[\w.-]+$`),
		accepts:   isLiteral,
	},
	{
		triggers: []string{"AUTH ", "vault login "},
		pattern:  lazy(`^(?:AUTH|vault login) (?:[a-z]+ )?([^\s"'\\=]+)(?:$|[\s"'\\])`),
		accepts:  looksRandom,
	},
	{
		triggers: []string{"-stdin", "-with-token"}, signs: "<", within: 128,
		pattern: lazy(`^[^\n|;&<]*<<< *\\*["']?([^\s"'\\]+)`),
		accepts: isLiteral,
	},
	{ // a form or JSON within a URL
		triggers: []string{"password%", "token%", "secret%"},
		pattern:  lazy(`^(?i)[a-z]+(?:%3D|%22%3A(?:%20|\+)?%22)((?:[\w.~-]|%2[^26]|%[3-7]\w)+)`),
		accepts:  looksRandom,
	},
	{
		triggers: []string{"비밀번호", "패스워드", "密码", "パスワード"},
		pattern:  lazy(`^(?:비밀번호|패스워드|密码|パスワード) ?[:=：는是は] ?([!#-&(-\[\]-_a-~]{6,})`),
		accepts: func(value string) bool {
			return digits.count(value) > 0 && isPassword(value, false, inCode) && !isExpression(value)
		},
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
		triggers: []string{"sk-"}, startsWord: true, signs: digitBytes, within: 128,
		pattern: lazy(`^(sk-(?:[a-z0-9]{2,8}-){0,2}[\w-]{24,})`),
		accepts: func(value string) bool {
			return digits.count(value) > 0 && alphanumeric.nextRun(value, 0, minLetterTokenBytes).end > 0
		},
	},
}

func (f form) find(c *credentials, at int) (next int) {
	pattern, from, text, near := f.pattern, at, c.after(at, formReach), c.after(at, f.within)
	if f.preceding != nil {
		near = c.before(at, f.within)
		pattern, from, text = f.preceding, at-len(near), near
	}
	if f.signs != "" && !strings.ContainsAny(near, f.signs) || f.startsWord && !c.startsWord(at) {
		return at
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
