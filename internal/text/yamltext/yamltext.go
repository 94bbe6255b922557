// Package yamltext reads YAML in time and memory that grow only with the length of the text.
package yamltext

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.yaml.in/yaml/v4"
)

const (
	// nodeBytes is what a value counts for beside its text, so that aliases of empty values are bounded too.
	nodeBytes = 32
	// fieldsAliasBytes is small, as a tree or a board may have thousands of such files.
	fieldsAliasBytes = 1 << 20
)

// Parse returns the root of each document. It refuses a key that a mapping has twice, and aliases that stand for more
// than maxAliasBytes in all: the library counts their values, however long each is.
func Parse(text []byte, maxAliasBytes int) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	c := checker{maxAliasBytes: maxAliasBytes, sizes: map[*yaml.Node]int{}}
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			return roots, nil
		}
		if err == nil {
			_, err = c.check(&document)
		}
		if err != nil {
			return nil, err
		}
		roots = append(roots, document.Content...)
	}
}

// Decode stores a node that [Parse] returned in out. The library's own check of keys would compare each with every other.
func Decode(node *yaml.Node, out any) error { return node.Load(out, yaml.WithUniqueKeys(false)) }

// Fields stores a note's front matter, or a file of settings, in out. It returns the likely cuts.
func Fields(text []byte, out any) ([]Cut, error) {
	roots, err := Parse(text, fieldsAliasBytes)
	if err != nil || len(roots) == 0 {
		return nil, err
	}
	return slices.DeleteFunc(Cuts(text, roots), func(cut Cut) bool { return !cut.Likely }), Decode(roots[0], out)
}

type checker struct {
	aliasBytes, maxAliasBytes int
	// sizes has the size of each anchored node that has ended.
	sizes map[*yaml.Node]int
}

// check returns the size that a node has with its aliases written out.
func (c *checker) check(node *yaml.Node) (int, error) {
	if node.Kind == yaml.AliasNode {
		size, ended := c.sizes[node.Alias]
		if !ended {
			return 0, fmt.Errorf("line %d: the anchor %q contains itself", node.Line, node.Value)
		}
		c.aliasBytes += size
		if c.aliasBytes > c.maxAliasBytes {
			return 0, fmt.Errorf("line %d: the aliases up to here stand for more than %d MiB: repeat less", node.Line, c.maxAliasBytes>>20)
		}
		return size, nil
	}
	size := nodeBytes + len(node.Value)
	for _, child := range node.Content {
		childSize, err := c.check(child)
		if err != nil {
			return 0, err
		}
		size += childSize
	}
	if node.Anchor != "" {
		c.sizes[node] = size
	}
	return size, checkKeys(node)
}

func checkKeys(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return nil
	}
	lines := map[string]int{}
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i]
		name := key.Value
		if key.Kind == yaml.AliasNode {
			name = key.Alias.Value
		}
		if first, taken := lines[name]; taken {
			return fmt.Errorf("line %d: the key %.40q is already defined on line %d", key.Line, name, first)
		}
		lines[name] = key.Line
	}
	return nil
}
