package scrub

import "strings"

const (
	// A token is a word of minTokenBytes with a digit in it, or one with minLetterTokenBytes letters in a row.
	minTokenBytes       = 10
	minLetterTokenBytes = 16
	// nameReach is how far before a token its name may start, and tokenReach how far a token may go on.
	nameReach  = 56
	tokenReach = 16 << 10
	// minVendorBytes is the length from which a keyword that stands before a token may be its vendor's name.
	minVendorBytes = 7
	// assignmentReach bounds a name with its value, and commandReach a command line.
	assignmentReach = 1000
	commandReach    = 1000
)

var tokenBytes = setOf(digitBytes + letterBytes + "_-+/=.~")

// findTokens applies the rule set. Patterns are slow, so it finds the words that could be tokens first, then the
// rules' keywords in and just before each, and runs only those rules, only there.
func findTokens(s string) []span {
	found := findInCommands(s)
	for word := tokenBytes.nextRun(s, 0, minTokenBytes); word.end > 0; word = tokenBytes.nextRun(s, word.end, minTokenBytes) {
		text := s[word.start:word.end]
		if digits.count(text) == 0 && letters.nextRun(text, 0, minLetterTokenBytes).end == 0 {
			continue
		}
		for _, w := range windowsAround(s, tokenIn(s, word)) {
			found = append(found, w.rule.find(s, w.span)...)
		}
	}
	return found
}

// tokenIn settles where a word begins and ends. Most patterns accept a token only before a space, a quote or the
// end, so a window that ends with the word also finds one before a comma, a full stop or a Korean particle.
func tokenIn(s string, word span) span {
	if word.start > 0 && s[word.start-1] == '\\' && strings.IndexByte("nrt", s[word.start]) >= 0 {
		word.start++
	}
	if word.end < len(s) && strings.IndexByte("([{", s[word.end]) >= 0 { // code, which the patterns should see as such
		word.end++
	} else {
		word.end = word.start + len(strings.TrimRight(s[word.start:word.end], "."))
	}
	return word
}

// window is where a rule is to be run.
type window struct {
	span
	rule *rule
}

func windowsAround(s string, token span) (windows []window) {
	set := rules()
	for at := max(0, token.start-nameReach); at+1 < token.end; at++ {
		for _, k := range set.keywords[pair(s, at)] {
			if len(s)-at < len(k.text) || !strings.EqualFold(s[at:at+len(k.text)], k.text) {
				continue
			}
			for _, r := range k.rules {
				if w, ok := windowFor(s, token, r, k.text, at); ok {
					windows = merged(windows, w)
				}
			}
		}
	}
	return windows
}

// windowFor says where to run a rule whose keyword stands at an offset, and whether to.
func windowFor(s string, token span, r *rule, keyword string, at int) (window, bool) {
	inToken := at >= token.start
	switch {
	case len(keyword) == 2 && nameBytes[keyword[1]] && at > token.start && alphanumeric[s[at-1]]:
		return window{}, false // "ey" starts a JWT, but not within "key"
	case !r.assigns && inToken: // a keyword may stand in the middle of a token
		return window{span{max(token.start, at-2*nameReach), min(token.end, at+tokenReach)}, r}, true
	case !r.assigns:
		return window{span{at, min(token.end, at+tokenReach)}, r}, len(keyword) >= minVendorBytes
	case r.named(keyword):
		return window{span{at, min(token.end, at+assignmentReach)}, r}, isAssigned(s, at+len(keyword), token)
	default:
		return window{span{max(0, at-nameReach), min(token.end, at+assignmentReach)}, r}, inToken || len(keyword) >= minVendorBytes
	}
}

var (
	restOfName = setOf(digitBytes + letterBytes + "_.- \t")
	beforeSign = setOf(" \t\r\n'\"")
	signs      = setOf("=>:|?,")
	afterSign  = setOf(" \t\r\n'\"`=")
)

// isAssigned reports whether a token is the value, or the end of the value, of the name that goes on at from.
func isAssigned(s string, from int, token span) bool {
	near := s[:min(token.end, from+nameReach)]
	sign := beforeSign.skip(near, restOfName.skip(near, from))
	value := afterSign.skip(near, signs.skip(near, sign))
	return sign < len(near) && signs[near[sign]] && value < token.end &&
		(value >= token.start || !strings.ContainsAny(s[value:token.start], " \t\n"))
}

// merged adds a window, or widens the rule's last one where they meet, so that no byte is searched twice.
func merged(windows []window, w window) []window {
	for i := len(windows) - 1; i >= 0; i-- {
		if last := &windows[i]; last.rule == w.rule {
			if last.end < w.start {
				break
			}
			last.start, last.end = min(last.start, w.start), max(last.end, w.end)
			return windows
		}
	}
	return append(windows, w)
}

// findInCommands runs the rules that span a command line. All are for curl.
func findInCommands(s string) (found []span) {
	for at := strings.Index(s, "curl "); at >= 0; {
		next := indexFrom(s, "curl ", at+1)
		command := span{at, min(len(s), at+commandReach)}
		if next >= 0 {
			command.end = min(command.end, next)
		}
		if text := s[command.start:command.end]; strings.Contains(text, " -") && strings.Contains(text, ":") {
			for _, r := range rules().commands {
				found = append(found, r.find(s, command)...)
			}
		}
		at = next
	}
	return found
}
