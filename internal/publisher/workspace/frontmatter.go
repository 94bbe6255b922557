package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/internal/text/filekind"
	"github.com/taskbrief/taskbrief/internal/text/yamltext"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

var (
	frontMatter = regexp.MustCompile(`(?s)\A---[ \t]*\n(.*?\n)(?:---|\.\.\.)[ \t]*(?:\n|\z)`)
	ownFields   = regexp.MustCompile(`(?im)^(?:(?:pinned|supersedes|expires|tags|(?:superseded|replaced)[-_ ]?by)\s*:|status\s*:\W*supers?[cs]eded)`)
	separators  = strings.NewReplacer("_", "", "-", "", " ", "")
	linkTarget  = regexp.MustCompile(`^\[\[([^\]|]+).*\]\]$|\]\(([^)#]+)`)
)

// ReadFrontMatter gives the note of a Markdown file the pinned, supersedes, expires and tags of its YAML front matter, unless
// it has its own. The error names what could not be used, and the rest is set all the same.
func ReadFrontMatter(file string, note *event.Knowledge) error {
	markSuperseded(file, note)
	fields, cuts, err := frontMatterOf(note.Content)
	if err != nil {
		return err
	}
	if note.Tags == nil {
		note.Tags = splitAtCommas(fields["tags"])
	}
	if note.Supersedes == nil {
		for _, name := range splitAtCommas(fields["supersedes"]) {
			note.Supersedes = append(note.Supersedes, event.Key{ID: withoutLink(name)})
		}
	}
	var problems []error
	for _, cut := range cuts {
		if ownFields.MatchString(cut.Key + ":") {
			problems = append(problems, cut)
		}
	}
	switch pinned := strings.Join(fields["pinned"], " "); strings.ToLower(pinned) {
	case "true", "yes", "on", "1":
		note.Pinned = true
	case "false", "no", "off", "0", "":
	default:
		problems = append(problems, fmt.Errorf("pinned is %.40q: use true or false", pinned))
	}
	if expires := strings.Join(fields["expires"], " "); expires != "" && note.Expires.IsZero() && !strings.EqualFold(expires, "never") {
		note.Expires, err = event.ParseTime("expires", expires)
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

// frontMatterOf returns a note's fields by their names in lower case and without separators, if it has any that matter here.
func frontMatterOf(text string) (fields map[string][]string, cuts []yamltext.Cut, err error) {
	block := frontMatter.FindStringSubmatch(text)
	if block == nil || !ownFields.MatchString(block[1]) {
		return nil, nil, nil
	}
	var written map[string]yaml.Node
	cuts, err = yamltext.Fields([]byte("\n"+block[1]), &written) // so that lines are counted as in the file
	if err != nil {
		return nil, nil, fmt.Errorf("the front matter cannot be read as YAML: %w", err)
	}
	fields = map[string][]string{}
	for name, node := range written {
		name = separators.Replace(strings.ToLower(name))
		fields[name] = append(fields[name], scalars(&node)...)
	}
	return fields, cuts, nil
}

func withoutLink(name string) string {
	if link := linkTarget.FindStringSubmatch(name); link != nil {
		return link[1] + link[2]
	}
	return name
}

// scalars returns the values in a node as they are written, so that 0007 is no number.
func scalars(node *yaml.Node) (values []string) {
	if node.Kind == yaml.AliasNode {
		return scalars(node.Alias)
	}
	if node.Kind == yaml.ScalarNode && node.ShortTag() != "!!null" {
		return []string{node.Value}
	}
	if node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			values = append(values, scalars(item)...)
		}
	}
	return values
}

func splitAtCommas(values []string) (items []string) {
	for item := range strings.SplitSeq(strings.Join(values, ","), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// resolve finds the file that a note in a folder means by a name: a path from there or from the root, with or without
// its .md, or a decision's number such as ADR-7. Any other name is the id of a document that is no file.
func (p *pass) resolve(folder, name string) event.Key {
	for _, file := range []string{path.Join(folder, name), path.Join(folder, name) + ".md", path.Join(".", name), path.Join(".", name) + ".md"} {
		if info, err := p.opened.Lstat(file); err == nil && info.Mode().IsRegular() {
			return p.keyOf(file)
		}
	}
	if filekind.IsMarkdown(name) {
		return p.keyOf(path.Join(folder, name)) // it may be written later
	}
	if number := filekind.DecisionNumber(name); number > 0 {
		siblings, _ := fs.ReadDir(p.opened.FS(), folder) // the walk reports a folder that cannot be read
		for _, sibling := range siblings {
			if filekind.IsMarkdown(sibling.Name()) && filekind.DecisionNumber(sibling.Name()) == number {
				return p.keyOf(path.Join(folder, sibling.Name()))
			}
		}
	}
	return event.Key{ID: name}
}

// addFrontMatter also changes the note's hash, since a name may come to mean another file.
func (p *pass) addFrontMatter(file string, note *event.Knowledge) error {
	if !filekind.IsMarkdown(file) {
		return nil
	}
	err := ReadFrontMatter(file, note)
	for i, key := range note.Supersedes {
		note.Supersedes[i] = p.resolve(path.Dir(file), key.ID)
	}
	note.Supersedes = lists.Distinct(append(note.Supersedes, p.predecessorsOf(p.keyOf(file))...))
	if len(note.Tags)+len(note.Supersedes)+len(note.Title) > 0 || note.Pinned || !note.Expires.IsZero() {
		sum := sha256.Sum256(fmt.Append(nil, note.Hash, note.Supersedes))
		note.Hash = hex.EncodeToString(sum[:16])
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}
