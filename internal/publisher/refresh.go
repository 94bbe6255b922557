package publisher

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/taskbrief/taskbrief/internal/cli/version"
	"github.com/taskbrief/taskbrief/internal/publisher/history"
	"github.com/taskbrief/taskbrief/internal/publisher/project"
	"github.com/taskbrief/taskbrief/internal/publisher/statefile"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/text/clip"
)

const (
	refreshFlag = "refresh"
	// refreshPatience bounds a refresh, with its wait for the one before.
	refreshPatience = 10 * time.Minute
	maxHeads        = 64
)

var errNeedsInit = errors.New("the session does not hold what init stored: run it again")

// upkeep is what init leaves in a repository, so that hooks keep that session current and no other.
type upkeep struct {
	// Since is the stream's time when init last ran.
	Since time.Time `json:"since"`
	// Worktree is the linked worktree whose files the session holds. Empty means the first one, wherever that is moved.
	Worktree string `json:"worktree,omitempty"`
	// Heads has the state in which each worktree's log was stored, and Tree that of the files.
	Heads   map[string]string `json:"heads"`
	Tree    string            `json:"tree"`
	Forgets history.Forgets   `json:"forgets"`
}

func upkeepFile(repository project.Project, session string) string {
	return repository.StateFile(fmt.Sprintf("upkeep-%.6x.json", sha256.Sum256([]byte(session))))
}

// readUpkeep returns an error if what the repository has noted is no longer true of the session.
func (a *app) readUpkeep(ctx context.Context, repository project.Project, stream *journal.Journal) (kept upkeep, err error) {
	isKnown := statefile.Read(upkeepFile(repository, a.session), &kept) && kept.Forgets.Epoch == stream.Epoch
	if err := kept.Forgets.Update(ctx, stream, a.session, ""); err != nil {
		return upkeep{}, err
	}
	isRestored := stream.Stream.CachedInfo().State.LastTime.Before(kept.Since)
	if !isKnown || kept.Forgets.ClearedAt.After(kept.Since) || isRestored {
		return upkeep{Forgets: kept.Forgets}, errNeedsInit
	}
	return kept, nil
}

// headOf changes whenever a worktree's log would be stored differently.
func headOf(ctx context.Context, root string) string {
	head, _ := project.Git(ctx, root, "rev-parse", "--is-shallow-repository", "HEAD") // reading the log reports a fault
	ends, _ := os.ReadFile(filepath.Join(project.Find(root).CommonDir, "shallow"))
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Append(ends, head, version.String())))
}

func (u *upkeep) noteHead(root, head string) {
	if len(u.Heads) == 0 || len(u.Heads) == maxHeads {
		u.Heads = map[string]string{}
	}
	u.Heads[root] = head
}

// startRefresh runs the hook's own command line once more, as a refresh that the tool does not wait for.
func (a *app) startRefresh(repository project.Project, session string) {
	if _, err := os.Stat(upkeepFile(repository, session)); err != nil || !repository.IsRepository() {
		return
	}
	program, err := os.Executable()
	if err != nil {
		return
	}
	command := exec.CommandContext(context.Background(), program, slices.Concat(a.args, []string{"--session", session, "--" + refreshFlag, repository.Root})...)
	detach(command)
	if command.Start() == nil { // otherwise the next event tries again
		go func() { _ = command.Wait() }()
	}
}

// refresh stores the commits and files that have changed since the last one.
func (a *app) refresh(ctx context.Context, repository project.Project) error {
	ctx, cancel := context.WithTimeout(ctx, refreshPatience)
	defer cancel()
	file := upkeepFile(repository, a.session)
	unlock, isNeeded, err := takeTurn(ctx, file)
	if !isNeeded {
		return err
	}
	defer unlock()
	stream, err := a.openStream(ctx)
	if err != nil {
		return err
	}
	kept, err := a.readUpkeep(ctx, repository, stream)
	if err != nil {
		return err
	}
	err = errors.Join(a.refreshTree(ctx, repository, &kept), a.refreshCommits(ctx, repository, stream, &kept))

	var latest upkeep
	if statefile.Read(file, &latest); !latest.Since.Equal(kept.Since) {
		return err // init has run meanwhile
	}
	return errors.Join(err, statefile.Write(file, kept))
}

// takeTurn waits for the refresh that is running. One is enough to wait, as it will see all that has changed by then.
func takeTurn(ctx context.Context, file string) (unlock func(), isNeeded bool, err error) {
	waiting, running := flock.New(file+".waiting"), flock.New(file+".running")
	if isFirst, err := waiting.TryLock(); !isFirst {
		return nil, false, err
	}
	defer waiting.Close()
	isNeeded, err = running.TryLockContext(ctx, 100*time.Millisecond)
	return func() { _ = running.Close() }, isNeeded, err
}

func (a *app) refreshCommits(ctx context.Context, repository project.Project, stream *journal.Journal, kept *upkeep) error {
	head := headOf(ctx, repository.Root)
	if kept.Heads[repository.Root] == head {
		return nil
	}
	stored, err := a.readStored(ctx, stream)
	if err != nil {
		return err
	}
	if _, _, err := a.storeHistory(ctx, history.Git, repository.Root, stored, false); err != nil {
		return err
	}
	kept.noteHead(repository.Root, head)
	repository.ShareSession(ctx) // it may have got a remote
	return nil
}

func (a *app) refreshTree(ctx context.Context, repository project.Project, kept *upkeep) error {
	root := cmp.Or(kept.Worktree, repository.Home)
	if project.At(root).Home != repository.Home {
		root = repository.Root // the worktree has been moved or removed
	}
	state, err := treeState(ctx, root)
	if err != nil || state == kept.Tree {
		return err
	}
	if _, err := a.syncRepository(ctx, root, &kept.Forgets); err != nil {
		return err
	}
	kept.Tree = state
	return nil
}

// treeState changes whenever a checkout does. Git knows that without reading every file, as a sync must.
func treeState(ctx context.Context, root string) (string, error) {
	status, err := project.Git(ctx, root, "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=all", "--no-renames", "-z")
	state := sha256.New()
	for entry := range strings.SplitSeq(status, "\x00") {
		fmt.Fprintln(state, entry)
		// The path comes last, after a number of fields that depends on the kind of entry.
		fields := strings.SplitN(entry, " ", map[string]int{"?": 2, "1": 9, "u": 11}[clip.Head(entry, 1)])
		if len(fields) == 0 {
			continue
		}
		path := filepath.Join(root, fields[len(fields)-1])
		switch info, err := os.Lstat(path); {
		case err != nil:
		case !info.IsDir():
			fmt.Fprintln(state, info.Size(), info.ModTime().UnixNano())
		case !project.At(path).IsLinkedWorktree(): // which a sync skips
			fmt.Fprintln(state, time.Now()) // a submodule or a nested clone, whose changes git does not list
		}
	}
	return fmt.Sprintf("%.16x", state.Sum(nil)), err
}
