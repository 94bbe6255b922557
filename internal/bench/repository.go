package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/internal/publisher"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	treeSession = "tree"
	// restAfterPruning is longer than the worker waits before it removes old versions of files.
	restAfterPruning = 30 * time.Second
)

// checkout is a clone of the repository, which a worker at its default settings keeps as a session.
type checkout struct {
	*driver
	dir string
}

// repository stores a project as it was some commits ago. It then briefs each later commit's message, and syncs its changes.
func (b *bench) repository(ctx context.Context) error {
	if b.repo == "" {
		b.report("skipped", "name a repository with --repo")
		return nil
	}
	dir, err := b.newFolder()
	if err != nil {
		return err
	}
	d, err := b.drive(ctx, []string{b.worker}, "always", "")
	if err != nil {
		return err
	}
	defer d.close()
	c := checkout{d, dir}
	commits, err := c.cloneAndRewind(ctx, b.repo, b.sized(100))
	if err != nil {
		return err
	}

	started := time.Now()
	if err := errors.Join(c.runPublisher(ctx, "history", "git", dir), c.runPublisher(ctx, "sync", dir), c.awaitIndexed(ctx, treeSession)); err != nil {
		return err
	}
	b.report("history and tree", "searchable in %.1f s", time.Since(started).Seconds())

	writtenBefore := c.writtenBytes()
	var waits latency
	published := 0
	for _, commit := range commits {
		wait, bytes, err := c.step(ctx, commit)
		if err != nil {
			return err
		}
		waits = append(waits, wait)
		published += bytes
	}
	if err := c.awaitPruned(ctx); err != nil {
		return err
	}
	written := c.writtenBytes() - writtenBefore
	b.report("a commit's brief", "p50 %.1f ms, p99 %.1f ms, %d degraded", waits.milliseconds(50), waits.milliseconds(99), c.degraded)
	b.report(fmt.Sprintf("syncing %d commits", len(commits)), "%.1f MB of changed files, and the worker wrote %.0f MB", float64(published)/1e6, float64(written)/1e6)
	return nil
}

// cloneAndRewind returns the commits that it has gone back by, oldest first.
func (c checkout) cloneAndRewind(ctx context.Context, repo string, steps int) ([]string, error) {
	if output, err := exec.CommandContext(ctx, "git", "clone", "--shared", "--", repo, c.dir).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("clone %s: %w: %s", repo, err, output)
	}
	listed, err := c.git(ctx, "rev-list", "--first-parent", fmt.Sprint("--max-count=", steps+1), "HEAD")
	if err != nil {
		return nil, err
	}
	commits := strings.Fields(listed)
	if len(commits) < 2 {
		return nil, fmt.Errorf("%s has only one commit", repo)
	}
	slices.Reverse(commits)
	_, err = c.git(ctx, "checkout", "--quiet", commits[0])
	return commits[1:], err
}

// step returns how long the commit's brief took, and the size of the files that it changed.
func (c checkout) step(ctx context.Context, commit string) (wait time.Duration, changedBytes int, err error) {
	message, err := c.git(ctx, "log", "-1", "--format=%B", commit)
	if err != nil {
		return 0, 0, err
	}
	task := event.Task{ID: commit, Remember: new(false)}
	task.Subject, task.Description, _ = strings.Cut(message, "\n")
	started := time.Now()
	if err := errors.Join(c.publish(encode("task.created."+treeSession, task)), c.awaitReadies(1)); err != nil {
		return 0, 0, err
	}
	wait = time.Since(started)

	files, err := c.conn.SubscribeSync("task.knowledge." + treeSession)
	if err != nil {
		return 0, 0, err
	}
	defer func() { err = errors.Join(err, files.Unsubscribe()) }()
	_, err = c.git(ctx, "checkout", "--quiet", commit)
	if err := errors.Join(err, c.runPublisher(ctx, "sync", c.dir), c.awaitIndexed(ctx, treeSession)); err != nil {
		return 0, 0, err
	}
	_, changedBytes, err = files.Pending()
	return wait, changedBytes, err
}

func (c checkout) git(ctx context.Context, args ...string) (string, error) {
	output, err := exec.CommandContext(ctx, "git", append([]string{"-C", c.dir}, args...)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, output)
	}
	return string(output), nil
}

func (c checkout) runPublisher(ctx context.Context, args ...string) error {
	var output bytes.Buffer
	if code := publisher.Run(ctx, append([]string{"--nats", c.url, "--session", treeSession}, args...), strings.NewReader(""), &output, &output); code != 0 {
		return fmt.Errorf("publisher %s: %s", args[0], &output)
	}
	return nil
}

// awaitPruned returns once the stream has stopped shrinking.
func (c checkout) awaitPruned(ctx context.Context) error {
	for before := uint64(0); ; time.Sleep(restAfterPruning) {
		stream, err := c.js.Stream(ctx, "TASKS")
		if err != nil || stream.CachedInfo().State.Msgs == before {
			return err
		}
		before = stream.CachedInfo().State.Msgs
	}
}
