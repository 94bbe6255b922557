package history

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/taskbrief/taskbrief/internal/publisher/project"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// repository is a real one, whose commits are a day apart.
type repository struct {
	t    *testing.T
	dir  string
	date time.Time
}

func newRepository(t *testing.T) *repository {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	r := &repository{t: t, dir: t.TempDir(), date: time.Date(2025, time.March, 1, 10, 0, 0, 0, time.UTC)}
	r.git("init", "-q", "-b", "main")
	r.git("config", "user.name", "Test")
	r.git("config", "user.email", "test@example.com")
	return r
}

func (r *repository) git(arguments ...string) string {
	r.t.Helper()
	output, err := project.Git(r.t.Context(), r.dir, arguments...)
	if err != nil {
		r.t.Fatal(err)
	}
	return strings.TrimSpace(output)
}

// commit changes some files, and returns its id.
func (r *repository) commit(message string, files ...string) string {
	r.t.Helper()
	for _, file := range files {
		write(r.t, r.dir, file, r.date.String())
	}
	r.git("add", "-A")
	r.git("commit", "-q", "--allow-empty", "-m", message, "--date", r.date.Format(time.RFC3339))
	r.date = r.date.AddDate(0, 0, 1)
	return r.git("rev-parse", "HEAD")[:idLength]
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t *testing.T, name, path string) *Past { return readFor(t, new(Stored), name, path) }

func readFor(t *testing.T, stored *Stored, name, path string) *Past {
	t.Helper()
	past, err := Sources[slices.IndexFunc(Sources, func(s Source) bool { return s.Name == name })].Read(t.Context(), path, stored, func(int) {})
	if err != nil {
		t.Fatal(err)
	}
	return past
}

// storing returns a session that holds all that was read.
func storing(past *Past) *Stored {
	stored := &Stored{results: map[string]storedResult{}}
	for _, result := range past.Results {
		stored.results[result.TaskID] = newStoredResult(result)
	}
	return stored
}

// wantStatuses checks each result's status and subject.
func wantStatuses(t *testing.T, past *Past, want ...string) {
	t.Helper()
	var got []string
	for _, result := range past.Results {
		got = append(got, strings.TrimPrefix(result.Status+": "+result.Subject, ": "))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestMain(m *testing.M) {
	time.Local = time.FixedZone("", -5*60*60)
	m.Run()
}

// describe writes a result as date|status|subject|description|output|files.
func describe(result event.Result) string {
	files := ""
	if result.Files != nil {
		files = strings.Join(result.Files, ",")
	}
	return strings.Join([]string{result.Time.Format(time.DateOnly), result.Status, result.Subject, result.Description, result.Output, files}, "|")
}

func wantResults(t *testing.T, past *Past, want ...string) {
	t.Helper()
	var got []string
	for _, result := range past.Results {
		got = append(got, describe(result))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func wantFaults(t *testing.T, past *Past, want ...string) {
	t.Helper()
	if !slices.EqualFunc(past.Faults, want, func(fault error, text string) bool { return strings.Contains(fault.Error(), text) }) {
		t.Errorf("got the faults %q, want %q", past.Faults, want)
	}
}
