package workspace

import (
	"encoding/json"
	"fmt"
	"path"
	"strings"
)

// maxNotebookBytes leaves room for plots. What is left without them must fit in maxFileBytes.
const maxNotebookBytes = 64 << 20

func isNotebook(file string) bool { return strings.EqualFold(path.Ext(file), ".ipynb") }

// cellText is a string, or a list of its lines.
type cellText string

func (t *cellText) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(t))
	}
	var lines []string
	err := json.Unmarshal(data, &lines)
	*t = cellText(strings.Join(lines, ""))
	return err
}

type cell struct {
	Type   string   `json:"cell_type"`
	Source cellText `json:"source"`
	// Input is the source of a code cell in format 3, which also keeps cells in worksheets.
	Input cellText `json:"input"`
}

// scriptOf writes a Jupyter notebook's cells as a script, without their outputs, so that running it changes nothing.
func scriptOf(text []byte) (script []byte, reason string) {
	var notebook struct {
		Cells      []cell
		Worksheets []struct{ Cells []cell }
	}
	if err := json.Unmarshal(text, &notebook); err != nil {
		return nil, fmt.Sprintf("%s: %v", skipBadNotebook, err)
	}
	for _, sheet := range notebook.Worksheets {
		notebook.Cells = append(notebook.Cells, sheet.Cells...)
	}
	for i, c := range notebook.Cells {
		source := strings.TrimRight(strings.ReplaceAll(string(c.Source+c.Input), "\r\n", "\n"), " \t\n")
		if source == "" {
			continue
		}
		if c.Type != "code" {
			source = "# " + strings.ReplaceAll(source, "\n", "\n# ")
		}
		if script != nil {
			script = append(script, '\n')
		}
		script = fmt.Appendf(script, "# %%%% cell %d\n%s\n", i+1, source)
	}
	if len(script) > maxFileBytes {
		return nil, skipLarge
	} else if script == nil {
		return nil, skipEmpty
	}
	return script, ""
}
