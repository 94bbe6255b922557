package history

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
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
	revert := r.commit("Revert \"Retry at once\"\n\nThis reverts commit "+first+".\n\nPartners blocked us.", "send.py")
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
	r.git("switch", "-qc", "four")
	r.commit("Page the export", "four.py")
	r.git("switch", "-q", "main")
	r.git("merge", "-q", "--no-ff", "-m", "Page the export (#4)", "four")
	wantResults(t, read(t, "git", r.dir),
		"2025-03-03||Export invoices as CSV|||one.py", "2025-03-04||Sort the export|||two.py", "2025-03-08||Page the export|||four.py")
}

func TestARevertIsKnownHoweverItNamesItsTarget(t *testing.T) {
	const title = "Cache the timetables (#212)"
	for message, isUndone := range map[string]bool{
		"Drop the cache\n\nThis reverts commit HASH (Cache the timetables, 2025-03-01).": true,
		"revert HASH and 0123abc":                                               true,
		"Revert the cache (#219)\n\nReverts harbour/site#212":                   true,
		"Revert the cache\n\nReverts https://example.com/harbour/site/pull/212": true,
		"Revert #212":                                 true,
		`Revert "Cache the timetables" (#219)`:        true,
		`Revert "Cache the timetables (#212)" (#219)`: true,
		"revert: Cache the timetables":                true,
		"Revert \"Cache the timetables\"\n\nThis reverts commit 0123456789abcdef.": true,
		`Revert "Cache the"`: false,
		"Revert #21":         false,
		"Revert \"Cache the timetables\"\n\nThis partially reverts commit HASH.": false,
		"Revert the unintended change from #212":                                 false,
		"Tune the cache (#220)\n\nRevert #212 if this does not help.":            false,
	} {
		r := newRepository(t)
		hash := r.commit(title, "cache.py")[:shortestHash]
		r.commit(strings.ReplaceAll(message, "HASH", hash), "cache.py")
		if result := read(t, "git", r.dir).Results[0]; result.Failed() != isUndone {
			t.Errorf("after %q: %s", message, describe(result))
		}
	}
}

func TestARevertedMergeUndoesItsBranchUntilItIsDoneAgain(t *testing.T) {
	r := newRepository(t)
	r.commit("Add the timetables", "times.py")
	r.git("switch", "-qc", "cache")
	r.commit("Cache the timetables", "cache.py")
	r.git("switch", "-q", "main")
	r.git("merge", "-q", "--no-ff", "--no-commit", "cache")
	r.commit("Merge pull request #7 from team/cache")
	r.commit("Revert the cache\n\nReverts team/site#7", "cache.py")
	r.commit("Cache the timetables", "cache.py")
	wantStatuses(t, read(t, "git", r.dir), "Add the timetables", "reverted: Cache the timetables", "Revert the cache", "Cache the timetables")
}

func TestOnlyCommitsThatNoBranchHasAnyMoreAreWithdrawn(t *testing.T) {
	r := newRepository(t)
	r.commit("Add the basket", "basket.py")
	r.git("switch", "-qc", "receipts")
	r.commit("Add receipts", "receipt.py")
	amended := r.commit("Print receipts twice", "receipt.py")
	stored := storing(read(t, "git", r.dir))
	stored.results["0123456789ab"] = storedResult{tags: []string{commitTag}} // a colleague's
	r.git("commit", "-q", "--amend", "-m", "Print receipts once")
	r.git("switch", "-q", "main")
	if got := readFor(t, stored, "git", r.dir).Withdrawn; !slices.Equal(got, []string{amended}) {
		t.Errorf("withdrew %v, want %s", got, amended)
	}
}

func TestABranchThatLagsDoesNotTakeARevertBack(t *testing.T) {
	r := newRepository(t)
	first := r.commit("Retry at once", "send.py")
	r.git("branch", "older")
	r.commit("Revert \"Retry at once\"\n\nThis reverts commit "+first+".", "send.py")
	stored := storing(read(t, "git", r.dir))
	r.git("switch", "-q", "older")
	wantStatuses(t, readFor(t, stored, "git", r.dir), "reverted: Retry at once")
	r.git("branch", "-D", "main")
	wantStatuses(t, readFor(t, stored, "git", r.dir), "Retry at once")
}

func TestAnErasedCommitDoesNotComeBackInAnotherResult(t *testing.T) {
	r := newRepository(t)
	first := r.commit("Retry at once", "send.py")
	revert := r.commit("Stop retrying\n\nThis reverts commit "+first+".\n\nThe ransom was too high.", "send.py")
	paid := r.commit("s-1: Pay the ransom", "pay.py")
	stored := &Stored{Forgets: Forgets{Named: map[string]NamedForget{revert: {IsErased: true}, paid: {IsErased: true}, "0123456789ab": {}}}}
	write(t, r.dir, "pay.py", "more")
	r.git("commit", "-qa", "--amend", "--no-edit")
	write(t, r.dir, ".beads/issues.jsonl", `{"id":"s-1","title":"Settle accounts","status":"closed","closed_at":"2025-03-04"}`)

	wantResults(t, readFor(t, stored, "git", r.dir), "2025-03-01|reverted|Retry at once||Reverted on 2025-03-02.|send.py")
	wantResults(t, readFor(t, stored, "beads", r.dir), "2025-03-04||Settle accounts|||")
}

func TestACommitHasItsAuthorsDayAndNoSecret(t *testing.T) {
	r := newRepository(t)
	r.date = time.Date(2025, time.March, 5, 8, 0, 0, 0, time.FixedZone("", 9*60*60))
	// The cut of the subject would leave only the start of the password.
	r.commit(strings.Repeat("Connect ", 34)+"mysql -u shop -p"+password+"\n\nTested with DB_PASSWORD="+password, "db.py")
	if got := describe(read(t, "git", r.dir).Results[0]); !strings.HasPrefix(got, "2025-03-05|") || strings.Contains(got, password[:4]) {
		t.Errorf("got %s", got)
	}
}

const password = "Xk3Lm9Qp" + "2Rs7Tv4Wz8Ab"

func (r *repository) clone(flags ...string) string {
	dir := filepath.Join(r.t.TempDir(), "clone")
	r.git("config", "uploadpack.allowFilter", "true")
	r.git(slices.Concat([]string{"clone", "-q"}, flags, []string{"file://" + filepath.ToSlash(r.dir), dir})...)
	return dir
}

func TestEachEndOfAShallowCloneIsNamedAndSkipped(t *testing.T) {
	r := newRepository(t)
	r.commit("Add the basket", "basket.py")
	r.git("switch", "-qc", "side")
	side := r.commit("Add coupons", "coupon.py")
	r.git("switch", "-q", "main")
	trunk := r.commit("Add the checkout", "checkout.py")
	r.git("merge", "-q", "--no-ff", "side")
	r.commit("Add receipts", "receipt.py")
	past := read(t, "git", r.clone("--depth", "3"))
	wantResults(t, past, "2025-03-04||Add receipts|||receipt.py")
	if faults := fmt.Sprint(past.Faults); len(past.Faults) != 2 || !strings.Contains(faults, side) || !strings.Contains(faults, trunk) {
		t.Errorf("got %s", faults)
	}
}

func TestACloneWithoutTreesIsReadOffline(t *testing.T) {
	r := newRepository(t)
	r.commit("Add the basket", "basket.py")
	r.commit("Add receipts", "receipt.py")
	clone := r.clone("--filter=tree:0")
	if err := os.RemoveAll(r.dir); err != nil {
		t.Fatal(err)
	}
	past := read(t, "git", clone)
	wantResults(t, past, "2025-03-01||Add the basket|||", "2025-03-02||Add receipts|||")
	if !strings.Contains(fmt.Sprint(past.Notes), "--filter=blob:none") {
		t.Errorf("noted %q", past.Notes)
	}
}

func TestAPartialCloneDoesNotReplaceWhatAWholeOneStored(t *testing.T) {
	r := newRepository(t)
	write(t, r.dir, ".beads/issues.jsonl", `{"id":"s-1","title":"Sell baskets","status":"closed","closed_at":"2025-03-04"}`)
	r.commit("s-1: Add the basket", "basket.py")
	r.commit("Add receipts", "receipt.py")
	for _, source := range []string{"git", "beads"} {
		stored := storing(read(t, source, r.dir))
		for _, flag := range []string{"--depth=1", "--filter=tree:0"} {
			if fresh := readFor(t, stored, source, r.clone(flag)).New(); len(fresh) > 0 {
				t.Errorf("%s with %s sends %s", source, flag, describe(fresh[0]))
			}
		}
	}
}

func TestTheRepositoryOfAGitHookIsNotTheOneThatIsRead(t *testing.T) {
	r, other := newRepository(t), newRepository(t)
	r.commit("Add the basket", "basket.py")
	other.commit("Add the ledger", "ledger.py")
	t.Setenv("GIT_DIR", filepath.Join(other.dir, ".git"))
	wantStatuses(t, read(t, "git", r.dir), "Add the basket")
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

func TestACommitThatSaysLittleNamesItsDeclarations(t *testing.T) {
	r := newRepository(t)
	edit := func(message, take, last string) {
		write(t, r.dir, "pool.py", "class Pool:\n    def take(self):\n        "+take+"\n\n    def size(self):\n        pass\n\n\ndef "+last+"():\n    pass\n")
		write(t, r.dir, "test_pool.py", "def test_take():\n    "+take+"\n")
		r.commit(message)
	}
	edit("Add a pool", "lend()", "drain")
	edit("Lend for longer", "lend(60)", "close")
	edit("Lend for a day\n\nBatches ran out of time.", "lend(86400)", "close")
	past := read(t, "git", r.dir)
	wantResults(t, past,
		"2025-03-01||Add a pool|||pool.py,test_pool.py",
		"2025-03-02||Lend for longer||Changed: Pool.take, close, drain|pool.py,test_pool.py",
		"2025-03-03||Lend for a day||Batches ran out of time.|pool.py,test_pool.py")
	if again := readFor(t, storing(past), "git", r.dir).New(); len(again) > 0 {
		t.Errorf("a second import sends %+v", again)
	}
}

func TestAnIgnoredFilesDeclarationsAreNotNamed(t *testing.T) {
	r := newRepository(t)
	write(t, r.dir, ".taskbriefignore", "private/\n")
	write(t, r.dir, "shop/.taskbriefignore", "deal*.py\n")
	for _, message := range []string{"Add the prices", "Raise the prices"} {
		for path, name := range map[string]string{"private/plan.py": "buy_rival", "shop/deals.py": "secret_rebate", "shop/list.py": "price"} {
			write(t, r.dir, path, "def "+name+"():\n    return '"+message+"'\n")
		}
		r.commit(message)
	}
	for _, dir := range []string{r.dir, r.dir + "/shop"} {
		results := read(t, "git", dir).New()
		if got := results[len(results)-1].Output; got != "Changed: price" {
			t.Errorf("%s: the commit says %q", dir, got)
		}
	}
}
