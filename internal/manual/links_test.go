package manual

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^```.*?^```")
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors returns those that GitHub gives a page's headings.
func anchors(page string) (all []string) {
	seen := map[string]int{}
	for _, heading := range captures(`(?m)^#+ (.+)$`, codeBlock.ReplaceAllString(page, "")) {
		anchor := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
		if seen[anchor] == 0 {
			all = append(all, anchor)
		} else {
			all = append(all, fmt.Sprintf("%s-%d", anchor, seen[anchor]))
		}
		seen[anchor]++
	}
	return all
}

func checkTarget(t *testing.T, source, target, anchor string) {
	t.Helper()
	if _, err := os.Stat(filepath.Join(root, target)); err != nil {
		t.Errorf("%s points to %s, which does not exist", source, target)
	} else if anchor != "" && !slices.Contains(anchors(read(t, target)), anchor) {
		t.Errorf("%s points to %s#%s, and that page has no such heading", source, target, anchor)
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range files(t, ".md") {
		for _, link := range captures(`\]\(([^)\s]+)\)`, codeBlock.ReplaceAllString(read(t, page), "")) {
			if strings.Contains(link, "://") {
				continue
			}
			file, anchor, _ := strings.Cut(link, "#")
			target := page
			if file != "" {
				target = path.Join(path.Dir(page), file)
			}
			checkTarget(t, page, target, anchor)
		}
	}
}

func TestPagesThatTheCodeNamesExist(t *testing.T) {
	for _, source := range files(t, ".go", ".py", ".ts", ".js", ".html", ".yml", ".yaml", ".toml", ".conf", ".sh", "") {
		if path.Ext(source) == "" && !strings.HasPrefix(source, ".ci/") { // it may be a built program
			continue
		}
		for _, mention := range captures(`\b(docs/[a-z]+\.md(?:#[\w-]+)?)`, read(t, source)) {
			target, anchor, _ := strings.Cut(mention, "#")
			checkTarget(t, source, target, anchor)
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	readme := read(t, "README.md")
	for _, page := range files(t, ".md") {
		if path.Dir(page) == "docs" && !strings.Contains(readme, "]("+page+")") {
			t.Errorf("the README has no link to %s", page)
		}
	}
}
