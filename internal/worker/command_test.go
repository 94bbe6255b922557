package worker

import (
	"os"
	"regexp"
	"testing"

	"github.com/spf13/pflag"
)

func TestEveryFlagIsDocumentedWithItsDefault(t *testing.T) {
	doc, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	documented := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `--([a-z-]+)[^|]*\\| `?([^|`]*)`? ?\\|").FindAllSubmatch(doc, -1) {
		documented[string(row[1])] = string(row[2])
	}
	blank := map[string]bool{"": true, "[]": true, "false": true}
	Command().Flags().VisitAll(func(flag *pflag.Flag) {
		value, listed := documented[flag.Name]
		if !listed {
			t.Errorf("docs/configuration.md has no row for --%s", flag.Name)
		} else if value != flag.DefValue && (value != "" || !blank[flag.DefValue]) {
			t.Errorf("docs/configuration.md gives --%s the default %q, and it is %q", flag.Name, value, flag.DefValue)
		}
		delete(documented, flag.Name)
	})
	for name := range documented {
		t.Errorf("docs/configuration.md has a row for --%s, which does not exist", name)
	}
}
