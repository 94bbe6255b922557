package history

import (
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestCommitsComeByAuthorDateWithTheirReasonsAndFiles(t *testing.T) {
	r := newRepository(t)
	wantResults(t, read(t, "git", r.dir))
	for _, setting := range []string{"log.showRoot=false", "log.follow=true", "color.ui=always", "diff.renames=true", "i18n.logOutputEncoding=UTF-16"} {
		name, value, _ := strings.Cut(setting, "=")
		r.git("config", name, value)
	}
	r.commit("Round VAT per line\n\nTotals drifted.<!-- template -->\n\nCloses #7\nCo-Authored-By: A <a@example.com>", "tax/é \"x\".py", "go.sum", "old.py")
	r.git("mv", "old.py", "new.py")
	r.commit("Name the module after its job")
	r.date = time.Date(2024, time.May, 6, 0, 0, 0, 0, time.UTC)
	r.commit("Cache the rates", "tax/rates.py")

	wantResults(t, read(t, "git", r.dir),
		"2024-05-06||Cache the rates|||tax/rates.py",
		"2025-03-01||Round VAT per line||Totals drifted.\n\nCloses #7|new.py,tax/é \"x\".py",
		"2025-03-02||Name the module after its job|||new.py")
	if past := read(t, "git", filepath.Join(r.dir, "tax")); len(past.Results) != 2 {
		t.Errorf("a folder has %d commits, want 2", len(past.Results))
	}
}

func TestFilesAreNamedWhereTheyAreToday(t *testing.T) {
	r := newRepository(t)
	r.commit("Add the basket", "basket.py")
	r.git("rm", "-q", "basket.py")
	r.commit("Move the basket, and change it", "shop/basket.py")
	r.git("mv", "shop/basket.py", "shop/cart.py")
	r.commit("Call it a cart")
	r.commit("Add gift baskets", "basket.py")
	for i, result := range read(t, "git", r.dir).Results {
		if want := []string{"shop/cart.py", "shop/cart.py", "shop/cart.py", "basket.py"}[i]; !strings.HasSuffix(describe(result), "|"+want) {
			t.Errorf("got %s, want the file %s", describe(result), want)
		}
	}
}

func TestARevertedCommitIsAFailureUntilItComesBack(t *testing.T) {
	r := newRepository(t)
	first := r.commit("Retry at once", "send.py")
	revert := r.commit("Revert \"Retry at once\"\n\nThis reverts commit "+first+"0123.\n\nPartners blocked us.", "send.py")
	if got := describe(read(t, "git", r.dir).Results[0]); got != "2025-03-01|reverted|Retry at once||Reverted on 2025-03-02. Partners blocked us.|send.py" {
		t.Errorf("got %q", got)
	}
	r.commit("Reapply \"Retry at once\"\n\nThis reverts commit "+revert+".", "send.py")
	if result := read(t, "git", r.dir).Results[0]; result.Failed() {
		t.Errorf("it still counts as reverted: %+v", result)
	}
}

func TestAMergeCountsOnlyIfItSaysSomethingOfItsOwn(t *testing.T) {
	r := newRepository(t)
	r.commit("Initial commit", "a.py")
	for _, c := range [][3]string{{"one", "wip", "Export invoices as CSV"}, {"two", "Sort the export", "Sort the export"}, {"three", "wip", ""}} {
		r.git("switch", "-qc", c[0])
		r.commit(c[1], c[0]+".py")
		r.git("switch", "-q", "main")
		r.git("merge", "-q", "--no-ff", "--no-commit", c[0])
		r.commit("Merge pull request #1 from team/" + c[0] + "\n\n" + c[2])
	}
	wantResults(t, read(t, "git", r.dir), "2025-03-03||Export invoices as CSV|||one.py", "2025-03-04||Sort the export|||two.py")
}

func TestTheEndOfAShallowCloneIsNamedAndSkipped(t *testing.T) {
	r := newRepository(t)
	r.commit("Add the basket", "basket.py")
	last := r.commit("Add the checkout", "checkout.py")
	r.commit("Add receipts", "receipt.py")
	clone := filepath.Join(t.TempDir(), "clone")
	r.git("clone", "-q", "--depth", "2", "file://"+filepath.ToSlash(r.dir), clone)
	past := read(t, "git", clone)
	wantResults(t, past, "2025-03-03||Add receipts|||receipt.py")
	wantFaults(t, past, last)
}

func TestNoise(t *testing.T) {
	for _, c := range []struct{ message, author, files, want string }{
		{"chore(release): v1.2.3 [skip ci]\n\nAll that changed since v1.2.2", "", "package.json", "version bump"},
		{"Bump version", "", "version.go", "version bump"},
		{"1.4.0-rc.1", "", "setup.py", "version bump"},
		{"Release the lock on shutdown", "", "lock.go", ""},
		{"Bump the upload limit from 1.5 to 2.5 GB", "", "proxy.conf", ""},
		{"Bump lodash from 4.17.20 to 4.17.21", "", "package.json yarn.lock", "dependency update"},
		{"Update urllib3 because 2.0 breaks proxies", "", "requirements.txt", ""},
		{"Upgrade to React 19", "", "package.json app.tsx", ""},
		{"Bump actions/cache\n\nIts release notes.", "dependabot[bot]", "ci.yml", "made by a bot"},
		{"Stream the export", "copilot-swe-agent[bot]", "export.go", ""},
		{"Close some issues", "", ".beads/issues.jsonl backlog/tasks/task-1.md", "only a board or lock files"},
		{"Page the list", "", "src/backlog/tasks/list.ts", ""},
		{"fix: typo (#12)", "", "a.go", "says nothing"},
		{"Update README.md", "", "README.md", "says nothing"},
		{"Fix tests\n\nThey shared a port.", "", "a_test.go", ""},
		{"결제 오류 수정", "", "pay.go", ""},
	} {
		given := commit{author: c.author, files: strings.Fields(c.files)}
		if given.subject, given.body = splitMessage(c.message); given.whyNoise() != c.want {
			t.Errorf("%q: got %q, want %q", c.message, given.whyNoise(), c.want)
		}
	}
}
