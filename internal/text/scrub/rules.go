package scrub

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	gitleaks "github.com/zricethezav/gitleaks/v8/config"
)

// Only the data of gitleaks is used. Its own detector compiles every pattern at the start, and runs each over the
// whole of any text that holds its keyword.

// Two fragments that the rules' generator puts in each pattern of the form name = value.
const (
	namePrefix = `[\w.-]{0,50}?`
	operators  = `(?:=|>|:{1,3}=|`
)

type ruleSet struct {
	Rules     []*rule
	Allowlist *allowlist
	// keywords is indexed by [pair].
	keywords [1 << 10][]*keyword
	// commands holds the rules for a whole command line, such as curl's.
	commands []*rule
}

type keyword struct {
	text  string
	rules []*rule
}

type rule struct {
	ID, Regex, Path string
	Keywords        []string
	Entropy         float64
	SecretGroup     int
	Allowlists      []*allowlist

	// assigns marks a rule that knows a secret by the name it is given, not by its own form.
	assigns bool
	// names is the part of such a rule's pattern that matches the name.
	names   string
	pattern func() *regexp.Regexp
}

type allowlist struct {
	RegexTarget               string
	Regexes, StopWords, Paths []string

	patterns func() []*regexp.Regexp
	// stopWords is keyed by [pair].
	stopWords map[int][]string
}

var rules = sync.OnceValue(func() *ruleSet {
	set := &ruleSet{}
	if err := toml.Unmarshal([]byte(gitleaks.DefaultConfig), set); err != nil {
		panic("the embedded gitleaks rules cannot be read: " + err.Error())
	}
	set.Allowlist.prepare()
	// A text has no path to test, and findPrivateKeys also knows a key that was cut short.
	set.Rules = slices.DeleteFunc(set.Rules, func(r *rule) bool { return r.Path != "" || r.ID == "private-key" })
	for _, r := range set.Rules {
		r.prepare()
		if strings.Contains(r.Regex, ".*") {
			set.commands = append(set.commands, r)
			continue
		}
		for _, text := range r.Keywords {
			set.addKeyword(strings.ToLower(text), r)
		}
	}
	return set
})

// pair hashes the two bytes at an offset, without regard to case.
func pair(s string, at int) int { return int(s[at]&31)<<5 | int(s[at+1]&31) }

func (set *ruleSet) addKeyword(text string, r *rule) {
	start := pair(text, 0)
	for _, k := range set.keywords[start] {
		if k.text == text {
			k.rules = append(k.rules, r)
			return
		}
	}
	set.keywords[start] = append(set.keywords[start], &keyword{text, []*rule{r}})
}

func (r *rule) prepare() {
	r.names, _, r.assigns = strings.Cut(strings.ToLower(r.Regex), operators)
	// The prefix changes no secret that is found, and makes a pattern many times slower.
	r.pattern = lazy(strings.ReplaceAll(r.Regex, namePrefix, ""))
	r.Allowlists = slices.DeleteFunc(r.Allowlists, func(a *allowlist) bool { return len(a.Paths) > 0 })
	for _, a := range r.Allowlists {
		a.prepare()
	}
}

// named reports whether a keyword of an assignment rule belongs to the name, and not to the value.
func (r *rule) named(keyword string) bool { return strings.Contains(r.names, keyword) }

func (a *allowlist) prepare() {
	a.stopWords = map[int][]string{}
	for _, word := range a.StopWords {
		a.stopWords[pair(word, 0)] = append(a.stopWords[pair(word, 0)], word)
	}
	a.patterns = sync.OnceValue(func() (patterns []*regexp.Regexp) {
		for _, source := range a.Regexes {
			patterns = append(patterns, regexp.MustCompile(source))
		}
		return patterns
	})
}

func lazy(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}

// find returns the secrets that a rule sees in a window of s.
func (r *rule) find(s string, window span) (found []span) {
	for _, groups := range r.pattern().FindAllStringSubmatchIndex(s[window.start:window.end], -1) {
		group := r.group(groups)
		match := span{window.start + groups[0], window.start + groups[1]}
		secret := span{window.start + groups[2*group], window.start + groups[2*group+1]}
		if r.accepts(s, match, secret) {
			found = append(found, secret)
		}
	}
	return found
}

// group picks the part of a match that is the secret. A rule for a token's own form may use groups for mere parts
// of it, so there a short group stands for the whole match.
func (r *rule) group(groups []int) int {
	if r.SecretGroup > 0 && groups[2*r.SecretGroup] >= 0 {
		return r.SecretGroup
	}
	for group := 1; 2*group < len(groups); group++ {
		size := groups[2*group+1] - groups[2*group]
		if size >= minTokenBytes || size > 0 && (r.assigns || strings.Contains(r.Regex, ".*")) {
			return group
		}
	}
	return 0
}

var (
	hexDigits = setOf(digitBytes + "abcdefABCDEF")
	nameBytes = setOf(digitBytes + letterBytes + "_.-")
)

func (r *rule) accepts(s string, match, secret span) bool {
	value := s[secret.start:secret.end]
	if r.Entropy > 0 && entropy(value) <= r.Entropy || strings.Contains(value, Mask) {
		return false
	}
	if !r.assigns && hexDigits.count(value) == len(value) { // a commit that merely stands near a vendor's name
		return false
	}
	// The allowlists are slow, and their stop words turn up in long random values by chance.
	if r.assigns && len(value) >= 24 && looksEncoded(value) && digits.count(value) > 0 && !strings.ContainsAny(value, "_.") {
		return true
	}
	// Allowlists look at the whole name, which the pattern no longer matches.
	for limit := max(0, match.start-50); match.start > limit && nameBytes[s[match.start-1]]; {
		match.start--
	}
	if slices.Contains(looseRules, r.ID) && isOrdinary(s[match.start:secret.start], value) {
		return false
	}
	allows := func(a *allowlist) bool { return a.allows(s, match, value) }
	return !slices.ContainsFunc(r.Allowlists, allows) && !allows(rules().Allowlist)
}

func (a *allowlist) allows(s string, match span, value string) bool {
	lower := strings.ToLower(value)
	for at := 0; at+1 < len(lower) && len(a.stopWords) > 0; at++ {
		if slices.ContainsFunc(a.stopWords[pair(lower, at)], func(word string) bool { return strings.HasPrefix(lower[at:], word) }) {
			return true
		}
	}
	target := value
	switch a.RegexTarget {
	case "match":
		target = s[match.start:match.end]
	case "line":
		before, after := s[max(0, match.start-100):match.start], s[match.start:min(len(s), match.end+100)]
		after, _, _ = strings.Cut(after, "\n")
		target = before[strings.LastIndexByte(before, '\n')+1:] + after
	}
	return slices.ContainsFunc(a.patterns(), func(p *regexp.Regexp) bool { return p.MatchString(target) })
}

// entropy is Shannon's, in bits a byte.
func entropy(s string) (bits float64) {
	var counts [256]int
	for i := range len(s) {
		counts[s[i]]++
	}
	for _, n := range counts {
		if n > 0 {
			share := float64(n) / float64(len(s))
			bits -= share * math.Log2(share)
		}
	}
	return bits
}
