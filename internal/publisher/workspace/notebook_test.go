package workspace

import (
	"fmt"
	"strings"
	"testing"
)

func TestANotebookIsSyncedWithoutItsOutputs(t *testing.T) {
	withPlot := func(size int) string {
		return fmt.Sprintf(`{"cells": [{"cell_type": "markdown", "source": "Rain by\nmonth"}, {"cell_type": "code", "source": null},
			{"cell_type": "code", "source": ["def walrus():\n", "    plot()"], "outputs": [{"data": {"image/png": %q}}]}]}`, strings.Repeat("A", size))
	}
	const want = "# %% cell 1\n# Rain by\n# month\n\n# %% cell 3\ndef walrus():\n    plot()\n"
	if got, reason := scriptOf([]byte(withPlot(10))); string(got) != want {
		t.Errorf("got %q (%s), want %q", got, reason, want)
	}
	tr := newTree(t, map[string]string{
		"rain.ipynb": byteOrderMark + withPlot(2*maxFileBytes), "blank.ipynb": `{"cells": []}`, "merged.ipynb": "{\n<<<<<<< HEAD\n",
		"old.ipynb": `{"worksheets": [{"cells": [{"cell_type": "code", "input": ["heron = 1"]}]}]}`,
	})
	tr.withWorker()
	report := tr.syncs("old.ipynb rain.ipynb", "")
	if skipped := report.Skipped; len(report.Warnings) != 1 || len(skipped) != 2 || skipped[0].Reason != skipEmpty || !strings.HasPrefix(skipped[1].Reason, skipBadNotebook) {
		t.Errorf("skipped %q, and warned %q", skipped, report.Warnings)
	}
	tr.must(tr.finds("walrus", "rain.ipynb"))
	tr.must(tr.finds("heron", "old.ipynb"))
	tr.write(map[string]string{"rain.ipynb": withPlot(20)}) // it was run again
	tr.syncs("", "")
}
