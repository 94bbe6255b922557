package external

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/taskbrief/taskbrief/internal/agent/runner"
	"github.com/taskbrief/taskbrief/internal/text/plainjson"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
)

// maxValueBytes is the largest payload limit that a server can have.
const maxValueBytes = 64 << 20

// valueFiles is a private folder, in which a command finds its task's inputs and may leave a value. It is empty for none.
type valueFiles string

// newValueFiles writes the inputs. A task without any also runs where no folder can be made, as on a read-only file system.
func newValueFiles(ctx context.Context, job *runner.Job) (valueFiles, error) {
	inputs, err := job.Inputs(ctx)
	if err != nil {
		return "", err
	}
	encoded, err := plainjson.Marshal(inputs)
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp("", "taskbrief-run-")
	if err != nil && len(inputs) == 0 {
		job.Logger.Warn("the command cannot return a value: set TMPDIR to a folder that the agent can write to", "error", err)
		return "", nil
	}
	files := valueFiles(dir)
	if err == nil {
		err = os.WriteFile(files.inputs(), encoded, 0o600)
	}
	if err != nil {
		return files, fmt.Errorf("write the task's inputs: %w", err)
	}
	return files, nil
}

func (f valueFiles) inputs() string { return filepath.Join(string(f), "inputs.json") }
func (f valueFiles) value() string  { return filepath.Join(string(f), "value.json") }

func (f valueFiles) remove() { _ = os.RemoveAll(string(f)) } // the system clears what is left

func (f valueFiles) environment() []string {
	if f == "" {
		return nil
	}
	return []string{"TASKBRIEF_RUN_INPUTS=" + f.inputs(), "TASKBRIEF_RUN_VALUE=" + f.value()}
}

// readValue returns nil if the command left none. Its errors quote nothing of the file, since models read them.
func (f valueFiles) readValue() (json.RawMessage, error) {
	info, err := os.Stat(f.value())
	switch {
	case f == "" || errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() > maxValueBytes:
		return nil, errors.New("it is not a file that fits a message: keep large data elsewhere, and return where it is")
	}
	file, err := textfile.Open(f.value())
	if err != nil {
		return nil, err
	}
	value := bytes.TrimSpace(file.Text)
	if len(value) > 0 && !json.Valid(value) {
		return nil, errors.New("it is not one JSON value: put a text in double quotes, and several values in a list")
	}
	return value, nil
}
