package yamltext

import (
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

var (
	// lineBreak matches what the library counts lines by.
	lineBreak = regexp.MustCompile(`\r\n|[\n\r\x{85}\x{2028}\x{2029}]`)
	// firstComment matches the white space before a comment, and the comment.
	firstComment = regexp.MustCompile(`(\s+)(#.*)`)
)

// Cut is a text without quotes that ends at a #, where its writer may not have meant a comment.
type Cut struct {
	// Key is that of the text, or of the list that it is in.
	Key   string
	Value *yaml.Node
	// Rest is the comment, from its # on.
	Rest string
	// Likely says that the # stands as in a sentence: after one space, and at the start of a word such as #412.
	Likely bool
}

func (c Cut) Error() string {
	return fmt.Sprintf("YAML takes %.60q for a comment, and leaves it out of %s: put the text in quotes, and the comment, if it is one, after them", c.Rest, c.Key)
}

// Cuts finds the cuts in the documents of a text. A comment with two spaces before its # and one after is none.
func Cuts(text []byte, roots []*yaml.Node) (cuts []Cut) {
	var leaves []leaf
	for _, root := range roots {
		leaves = appendLeaves(leaves, leaf{node: root})
	}
	lines := lineBreak.Split(string(text), -1)
	for i, l := range leaves {
		end := len(lines)
		if i+1 < len(leaves) {
			end = min(end, leaves[i+1].node.Line-1)
		}
		if l.isBareText() && 0 < l.node.Line && l.node.Line <= end {
			if cut, found := l.cutIn(lines[l.node.Line-1 : end]); found {
				cuts = append(cuts, cut)
			}
		}
	}
	return cuts
}

// leaf is a node that holds no other.
type leaf struct {
	node *yaml.Node
	// key is empty for a key itself.
	key string
	// indent is that of the mapping or the list that the node is in.
	indent int
}

func appendLeaves(leaves []leaf, l leaf) []leaf {
	if len(l.node.Content) == 0 {
		return append(leaves, l)
	}
	for i, child := range l.node.Content {
		inner := leaf{node: child, indent: l.node.Column - 1}
		if l.node.Kind == yaml.SequenceNode {
			inner.key = l.key
		} else if i%2 == 1 {
			inner.key = l.node.Content[i-1].Value
		}
		leaves = appendLeaves(leaves, inner)
	}
	return leaves
}

func (l leaf) isBareText() bool {
	return l.key != "" && l.node.Kind == yaml.ScalarNode && l.node.Style == 0 && (l.node.ShortTag() == "!!str" || l.node.Value == "")
}

// cutIn takes the lines from the leaf's first up to the next leaf's.
func (l leaf) cutIn(lines []string) (Cut, bool) {
	first := []rune(lines[0])
	source := strings.Join(append([]string{string(first[min(l.node.Column-1, len(first)):])}, lines[1:]...), "\n")
	match := firstComment.FindStringSubmatchIndex(source)
	if match == nil {
		return Cut{}, false
	}
	before, gap, comment := source[:match[0]], source[match[2]:match[3]], source[match[4]:match[5]]
	if !strings.HasSuffix(withoutSpace(before), withoutSpace(l.node.Value)) || l.node.Value == "" && before != "" {
		return Cut{}, false // a bracket or a comma has ended the text
	}
	_, indent, isBelow := strings.Cut(gap, "\n")
	if isBelow && (l.node.Value == "" || len(indent) <= l.indent || strings.Contains(indent, "\n")) {
		return Cut{}, false // the text could not have gone on there
	}
	isClose := gap == " " || isBelow
	isWord := len(comment) > 1 && !strings.ContainsAny(comment[1:2], " \t#")
	return Cut{Key: l.key, Value: l.node, Rest: strings.TrimSpace(comment), Likely: isClose && isWord}, isClose || isWord
}

func withoutSpace(text string) string { return strings.Join(strings.Fields(text), "") }
