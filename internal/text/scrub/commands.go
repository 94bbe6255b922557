package scrub

import (
	"slices"
	"strings"
)

// program is a command that takes a secret where no name gives it away. Options such as --password need no entry.
type program struct {
	// names holds the start of each command's name.
	names []string
	// options are followed by the secret, with or without a blank. Those in joined allow no blank.
	options, joined []string
	// afterUser is the sign that parts a user from the secret, where the two are one argument.
	afterUser string
	// secretAt counts from 1 to the argument that is the secret, among those that are not options.
	secretAt int
	// wraps says that the first argument that is no option starts another command.
	wraps bool
}

var programs = []program{
	{names: strings.Fields("mysql mariadb 7za 7zz unrar"), joined: []string{"-p"}},
	{names: []string{"7z "}, joined: []string{"-p"}},
	{names: strings.Fields("login mongo cqlsh cypher-shell beeline couchbase-cli mycli rabbitmqadmin twine"), options: []string{"-p"}},
	{names: []string{"sshpass"}, options: []string{"-p"}, wraps: true},
	{names: strings.Fields("redis- valkey- keydb-"), options: []string{"-a", "AUTH", "auth"}},
	{names: []string{"sqlcmd", "bcp ", "osql", "isql", "tsql", "mosquitto_", "ipmitool", "zip ", "unzip "}, options: []string{"-P"}}, //nolint:misspell // the MQTT broker
	{names: []string{"ldap"}, options: []string{"-w"}},
	{names: []string{"openssl"}, options: []string{"-k", "-K"}},
	{names: []string{"ssh-keygen"}, options: []string{"-N", "-P"}},
	{names: []string{"snmp"}, options: []string{"-A", "-X"}},
	{names: []string{"gh secret"}, options: []string{"-b", "--body"}},
	{names: []string{"curl"}, options: []string{"-u", "-U", "--user", "--proxy-user"}, afterUser: ":"},
	{names: []string{"http ", "https "}, options: []string{"-a", "--auth"}, afterUser: ":"},
	{names: []string{"etcdctl", "skopeo"}, options: []string{"--user", "--creds", "--src-creds", "--dest-creds"}, afterUser: ":"},
	{names: []string{"smbclient", "rpcclient"}, options: []string{"-U", "--user"}, afterUser: "%"},
	{names: []string{"lftp"}, options: []string{"-u"}, afterUser: ","},
	{names: []string{"sqlplus", "expdp", "impdp"}, secretAt: 1, afterUser: "/"},
	{names: []string{"ConvertTo-SecureString"}, secretAt: 1},
	{names: []string{"rabbitmqctl add_user", "rabbitmqctl change_password", "htpasswd -nb"}, secretAt: 2},
	{names: []string{"mc alias set"}, secretAt: 4},
	{names: []string{"htpasswd -b", "htpasswd -cb", "htpasswd -Bb"}, secretAt: 3},
}

var portMapping = lazy(`^(?:[\d.]+:)?\d{2,5}(?::\d+)?$`)

func (p program) find(c *credentials, at int) (next int) {
	// A folder with a program's name is no command.
	if !c.startsWord(at) || c.byteAt(at-1) == '/' && c.before(at, 4) != "bin/" {
		return at
	}
	i := slices.IndexFunc(p.names, func(name string) bool { return strings.HasPrefix(c.s[at:], name) })
	if i < 0 {
		return at
	}
	isCurl, option, plain := p.names[i] == "curl", "", 0
	next = nameBytes.skip(c.s, at+len(strings.TrimSpace(p.names[i])))
	for limit := at + commandReach; next < limit; {
		start, ok := c.nextArgument(next)
		if !ok {
			break
		}
		v := c.valueAt(start)
		text := c.s[v.start:v.end]
		if v.next <= start || !v.quoted && strings.IndexByte("|;&#", c.s[start]) >= 0 {
			break
		}
		isOption := strings.HasPrefix(text, "-")
		if !isOption {
			plain++
		}
		switch {
		case isCurl && (option == "-b" || option == "--cookie"):
			c.cookiesAt(v.start)
		case slices.Contains(p.joined, option) && !isOption: // the program reads this as a name, but people mean a password
			c.addIf(v, looksRandom)
		case slices.Contains(p.options, option) && !isOption, !isOption && plain == p.secretAt:
			// Without an option's dash before it, a plain word may be prose about the program.
			if strings.HasPrefix(option, "-") || v.quoted || p.afterUser != "" || p.secretAt > 1 || lowercase.count(text) < len(text) {
				v = p.add(c, v)
			}
		case isOption:
			v = p.addJoined(c, v)
		case p.wraps:
			return v.next
		}
		option, next = text, v.next
		if isCurl && isOption && len(text) > 2 && letters.count(text) == len(text)-1 {
			option = "-" + text[len(text)-1:] // as in -su
		}
	}
	return next
}

// addJoined finds a secret that is one argument with its option, and returns that argument read to its end.
func (p program) addJoined(c *credentials, v value) value {
	for _, option := range slices.Concat(p.joined, p.options) {
		if option[0] == '-' && option[1] == '-' {
			option += "="
		}
		at := v.start + len(option)
		if !strings.HasPrefix(c.s[v.start:], option) || at > v.end {
			continue
		}
		if v.quoted {
			v.start = at
			return p.add(c, v)
		}
		if c.byteAt(at) == '=' {
			at++
		}
		if rest := c.valueAt(at); at < v.end || rest.quoted && !blanks[c.byteAt(rest.start)] && c.byteAt(rest.start) != ',' {
			if p.joined != nil || rest.quoted || p.afterUser != "" || lowercase.count(c.s[rest.start:rest.end]) < rest.end-rest.start {
				return p.add(c, rest) // else it may be a longer option, such as -port
			}
		}
	}
	return v
}

func (p program) add(c *credentials, v value) value {
	if p.afterUser != "" {
		user, secret, found := strings.Cut(c.s[v.start:v.end], p.afterUser)
		if secret == "" && p.afterUser == ":" { // a key may stand in place of the user
			c.addIf(value{span: span{v.start, v.start + len(user)}}, looksRandom)
		}
		if !found {
			return v
		}
		v.start += len(user) + 1
		if c.quoteAt(v.start) != "" {
			v = c.valueAt(v.start)
		} else if host := strings.LastIndexByte(secret, '@'); host >= 0 && p.afterUser == "/" {
			v.end = v.start + host
		}
	}
	c.addIf(v, func(text string) bool { return isLiteral(text) && !isPath(text) && !portMapping().MatchString(text) })
	return v
}

// nextArgument finds where the argument after an offset starts: in a line that may be continued, or in a list of
// JSON, YAML or a program.
func (c *credentials) nextArgument(end int) (start int, ok bool) {
	if at := end + len(c.quoteAt(end)); c.byteAt(at) == ',' {
		start = c.skipBreaks(at + 1)
		quote := c.quoteAt(start)
		return start, quote != "" && c.byteAt(c.valueAt(start).next) != ':'
	}
	start = c.skipBlanks(end)
	if slashes := backslashes.skip(c.s, start) - start; slashes > 0 && (c.byteAt(start+slashes) == '\n' || c.byteAt(start+slashes) == '\r') {
		return c.skipBreaks(start + slashes), true
	} else if slashes >= 3 && slashes%3 == 0 && c.breakAt(start) > 0 {
		return c.skipBreaks(start), true
	}
	if c.breakAt(start) > 0 {
		start = c.skipBreaks(start)
		return start + 2, c.after(start, 2) == "- " && start+2 < len(c.s)
	}
	return start, start > end && start < len(c.s)
}

// optionValue reads the argument after an option such as --password. Prose and help texts name options too, so a
// plain word counts only where the command ends with it or goes on with another option.
func (c *credentials) optionValue(end int) (value, place) {
	start, ok := c.nextArgument(end)
	if !ok {
		return value{}, inProse
	}
	v := c.valueAt(start)
	switch {
	case c.byteAt(v.start) == '-':
		return value{}, inProse
	case start > end+1 && c.skipBlanks(end) == start: // perhaps the next column of a help text
		return c.inProseAt(start)
	case v.quoted && c.s[start] != '`', c.endsLine(v.next), c.after(v.next, 2) == " -", c.quoteAt(v.next) != "":
		return v, inShell
	}
	return v, inCode
}

// readsSecret matches the rest of a pipe whose last command reads a secret. Its group marks one that reads user:secret.
var readsSecret = lazy(`^ *\|[^|\n;&]*?(?:(chpasswd)|sudo -S|-password-stdin|-with-token|passwd --stdin|gh secret set|kinit|docker secret create)`)

// inPipe finds a secret that is echoed to the command that needs it.
func (c *credentials) inPipe(at int) (next int) {
	next = letters.skip(c.s, at)
	for range 3 { // an option or a format may come first
		start := c.skipBlanks(next)
		if start == next {
			break
		}
		v := c.valueAt(start)
		next = v.next
		if c.byteAt(c.skipBlanks(next)) != '|' {
			continue
		}
		if reader := readsSecret().FindStringSubmatch(c.after(next, 200)); reader != nil && reader[1] != "" {
			program{afterUser: ":"}.add(c, v)
		} else if reader != nil {
			program{}.add(c, v)
		}
	}
	if next-at > commandReach {
		return next
	}
	return at // another echo may stand in these words
}
