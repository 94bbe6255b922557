package scrub

import (
	"slices"
	"strings"
)

// secrecy is what a name says of its value.
type secrecy uint8

const (
	notSecret secrecy = iota
	// maybeSecret names, such as pass and auth, have other meanings too.
	maybeSecret
	// A token is made by a machine, so it looks random. A password may be any word.
	tokenName
	passwordName
)

const maxNameBytes = 80

// nameStems holds a part of every name that [secrecyOf] knows.
var nameStems = strings.Fields("pass pwd _pw -pw secret token key auth cred sess .sid")

var (
	// variantEndings tell one secret from another, where any other ending names something else, as in password_file.
	variantEndings = strings.Fields("prod production staging dev test live old new value plain plaintext base b confirm confirmation again")
	// endings are tried in order, on a name in lower case without its separators.
	endings = []struct {
		secrecy
		list []string
	}{
		{notSecret, strings.Fields("pagetoken nexttoken paginationtoken continuationtoken synctoken idempotencytoken publickeytoken oldpwd nopasswd")},
		{passwordName, strings.Fields(`password passwd passphrase passcode dbpass dbpwd storepass keypass sshpass requirepass masterauth
			adminpass rootpass userpass smtppass mailpass`)},
		{tokenName, strings.Fields(`secret token apikey accesskey secretkey privatekey accountkey masterkey signingkey encryptionkey appkey
			authkey clientkey clientkeydata licensekey subscriptionkey sharedkey authorization jsessionid phpsessid connectsid`)},
	}
)

func secrecyOf(name string) secrecy {
	var buffer [maxNameBytes]byte
	joined, lastWord := buffer[:0], 0
	for rest := name; ; {
		rest = strings.TrimRight(rest, digitBytes+"_.-")
		start := len(rest)
		for start > 0 && lowercase[rest[start-1]] {
			start--
		}
		if start == len(rest) {
			start = len(strings.TrimRight(rest, upperBytes))
		} else if start > 0 && uppercase[rest[start-1]] {
			start--
		}
		name, lastWord = rest, start
		if !slices.ContainsFunc(variantEndings, func(e string) bool { return strings.EqualFold(e, rest[start:]) }) {
			break
		}
		rest = rest[:start]
	}
	for i := range len(name) {
		if letters[name[i]] {
			joined = append(joined, name[i]|0x20)
		}
	}
	for _, e := range endings {
		for _, ending := range e.list {
			if len(joined) >= len(ending) && string(joined[len(joined)-len(ending):]) == ending {
				return e.secrecy
			}
		}
	}
	switch word := name[lastWord:]; string(joined[len(joined)-len(word):]) {
	case "pass", "pwd", "pw":
		if name == "PASS" || name == "PWD" { // a test's result, and the working directory
			return notSecret
		} else if uppercase[word[1]] || name == "Pwd" || name[0] == '-' && lastWord <= 2 && word != "pwd" {
			return passwordName
		}
		return maybeSecret
	case "auth", "credential", "credentials", "creds":
		return maybeSecret
	case "key":
		if word == "KEY" && lastWord > 0 && !strings.Contains(name, "PUB") && !strings.Contains(name, "CACHE") {
			return maybeSecret
		}
	case "sessionid":
		if word == "sessionid" { // Django's cookie. Other spellings name sessions that are no secret.
			return maybeSecret
		}
	}
	return notSecret
}

// nameAround widens an offset to the name that it lies in.
func (c *credentials) nameAround(at int) span {
	name := span{at, nameBytes.skip(c.s[:min(len(c.s), at+maxNameBytes)], at)}
	for name.start > 0 && name.end-name.start < maxNameBytes && nameBytes[c.s[name.start-1]] {
		name.start--
	}
	if name.start < at && c.byteAt(name.start-1) == '\\' && strings.IndexByte("nrt", c.s[name.start]) >= 0 {
		name.start++
	}
	return name
}
