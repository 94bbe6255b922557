// Package statefile keeps the small files that one run of the publisher leaves for the next.
package statefile

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
)

// Read decodes a file's JSON into value. It reports false for one that is missing or damaged, which counts as no state.
func Read(path string, value any) bool {
	data, err := os.ReadFile(path)
	return err == nil && json.Unmarshal(data, value) == nil
}

// Write stores a value as JSON, for the user alone. With the path "" it does nothing.
func Write(path string, value any) error {
	data, err := json.Marshal(value)
	if err != nil || path == "" {
		return err
	}
	return Replace(path, data, 0o600)
}

// Replace writes a file in one step, so that nobody reads half of it.
func Replace(path string, data []byte, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), mode|mode&0o444>>2); err != nil { // whoever may read the file may enter the folder
		return err
	}
	temporary := path + "." + rand.Text()
	err := os.WriteFile(temporary, data, mode)
	if err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary) // it may not exist
	}
	return err
}
