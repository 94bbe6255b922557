package scrub

import (
	"math/rand/v2"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"testing"
	"unicode"
)

// sample writes a random text that a pattern is likely to match. It ignores anchors, so some samples are near misses.
func sample(chance *rand.Rand, re *syntax.Regexp, out *strings.Builder) {
	repeat := func(least, most int) {
		if most < 0 || most > least+60 {
			most = least + 60
		}
		for range []int{least, most, least + chance.IntN(most-least+1)}[chance.IntN(3)] {
			sample(chance, re.Sub[0], out)
		}
	}
	switch re.Op {
	case syntax.OpLiteral:
		for _, r := range re.Rune {
			if re.Flags&syntax.FoldCase != 0 && chance.IntN(2) == 0 {
				r = unicode.ToLower(r)
			}
			out.WriteRune(r)
		}
	case syntax.OpCharClass:
		var members []rune
		for bounds := range slices.Chunk(re.Rune, 2) {
			for r := bounds[0]; r <= min(bounds[1], '~'); r++ {
				members = append(members, r)
			}
		}
		out.WriteRune(members[chance.IntN(len(members))])
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		out.WriteRune(' ' + chance.Int32N('~'-' '+1))
	case syntax.OpConcat, syntax.OpCapture:
		for _, sub := range re.Sub {
			sample(chance, sub, out)
		}
	case syntax.OpAlternate:
		sample(chance, re.Sub[chance.IntN(len(re.Sub))], out)
	case syntax.OpQuest:
		repeat(0, 1)
	case syntax.OpStar:
		repeat(0, 3)
	case syntax.OpPlus:
		repeat(1, 3)
	case syntax.OpRepeat:
		repeat(re.Min, re.Max)
	default:
	}
}

// A rewritten pattern may start a match later, within the name. It must end it, and every group, where gitleaks does.
func TestRewrittenRulesMatchWhatTheirOriginalsDo(t *testing.T) {
	const seed, textsPerRule = 1, 24
	chance := rand.New(rand.NewPCG(seed, 0))
	surroundings := []string{"", " ", "\n", `"`, "my_app.", strings.Repeat("long-name", 14), "= ", ";"}
	rewritten := 0
	for _, r := range rules().Rules {
		if r.pattern().String() == r.Regex {
			continue
		}
		rewritten++
		original := regexp.MustCompile(r.Regex)
		tree, err := syntax.Parse(r.Regex, syntax.Perl)
		if err != nil {
			t.Fatal(err)
		}
		matched := 0
		for i := range textsPerRule {
			var out strings.Builder
			for range 1 + chance.IntN(2) {
				out.WriteString(surroundings[chance.IntN(len(surroundings))])
				sample(chance, tree, &out)
			}
			text := out.String()
			if at := chance.IntN(len(text)); i%3 == 0 { // a near miss
				text = text[:at] + surroundings[chance.IntN(len(surroundings))] + text[at+1:]
			}
			got, want := r.pattern().FindAllStringSubmatchIndex(text, -1), original.FindAllStringSubmatchIndex(text, -1)
			if !slices.EqualFunc(got, want, func(a, b []int) bool { return slices.Equal(a[1:], b[1:]) }) {
				t.Errorf("seed %d, rule %s, text %q: got matches %v, want %v", seed, r.ID, text, got, want)
			}
			matched += len(want)
		}
		if matched == 0 || original.NumSubexp() == 0 {
			t.Errorf("seed %d, rule %s: no secret was compared", seed, r.ID)
		}
	}
	if rewritten < 80 {
		t.Errorf("only %d rules are rewritten: has the format changed?", rewritten)
	}
}
