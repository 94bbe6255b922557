package local

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// The default model is pinned, so that every worker gets the same vectors. Of the small models it is the fastest, and the
// best on bug reports. e5-small-v2 does better on long conversations at twice the cost, and the multilingual MiniLM ranks
// Korean below words alone.
const (
	DefaultModel    = "sentence-transformers/all-MiniLM-L6-v2"
	defaultRevision = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
	defaultChecksum = "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"
)

const (
	maxListingBytes = 4 << 20
	maxListingPages = 100
	maxModelBytes   = 4 << 30
	// maxSilence is how long a download may make no progress.
	maxSilence = 5 * time.Minute
)

var repositoryPattern = regexp.MustCompile(`^\w[\w.-]*/\w[\w.-]*$`)

// Hub finds models: in a folder, in its cache, or on Hugging Face. It honours HF_ENDPOINT and HF_TOKEN.
type Hub struct {
	// Dir keeps the downloads.
	Dir string
	// Progress is told the size of a download, and returns a writer that is passed its bytes.
	Progress func(bytes int64) io.Writer
}

// remoteFile is a line of a repository's listing.
type remoteFile struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
	// GitID is the checksum of a small file, and LFS.SHA256 that of a large one.
	GitID string `json:"oid"`
	LFS   struct {
		SHA256 string `json:"oid"`
	} `json:"lfs"`
}

// Find returns the folder of a model, which is named by a path or as owner/name.
func (h Hub) Find(ctx context.Context, model string) (string, error) {
	if info, err := os.Stat(model); err == nil && info.IsDir() {
		return model, nil
	}
	if !repositoryPattern.MatchString(model) {
		return "", fmt.Errorf("the model %q is neither a folder nor a name on Hugging Face such as %s", model, DefaultModel)
	}
	dir := filepath.Join(h.Dir, filepath.FromSlash(model))
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	if err := h.download(ctx, model, dir); err != nil {
		return "", fmt.Errorf("download the model %s (or put its files in a folder, and name that): %w", model, err)
	}
	return dir, nil
}

// download makes the folder only once all of it has been checked.
func (h Hub) download(ctx context.Context, model, dir string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(maxSilence, func() { cancel(errors.New("the server has stopped sending")) })
	defer silence.Stop()

	revision := "main"
	if model == DefaultModel {
		revision = defaultRevision
	}
	files, total, err := list(ctx, model, revision)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	partial, err := os.MkdirTemp(filepath.Dir(dir), ".partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	progress := io.MultiWriter(h.Progress(total), watchdog{silence})
	for _, file := range files {
		if file.Path == weightsFile { // a model that cannot run is refused before the long part
			if _, _, err := readAllButWeights(partial); err != nil {
				return err
			}
		}
		if err := file.save(ctx, model+"/resolve/"+revision, partial, progress); err != nil {
			return fmt.Errorf("%s: %w", file.Path, err)
		}
	}
	err = os.Rename(partial, dir)
	if _, absent := os.Stat(dir); absent == nil {
		return nil // if it failed, another worker was quicker
	}
	return err
}

type watchdog struct{ timer *time.Timer }

func (w watchdog) Write(data []byte) (int, error) {
	w.timer.Reset(maxSilence)
	return len(data), nil
}

// list returns the files of a repository that a model needs, with the weights last.
func list(ctx context.Context, model, revision string) (files []remoteFile, totalBytes int64, err error) {
	listed, err := listAll(ctx, "api/models/"+model+"/tree/"+revision)
	if err != nil {
		return nil, 0, err
	}
	for _, name := range []string{configFile, cmp.Or(listed[vocabularyFile].Path, savedTokenizerFile), tokenizerFile, sentenceFile, poolingFile, modulesFile, promptsFile, weightsFile} {
		if file, found := listed[name]; found {
			files = append(files, file)
		} else if name == configFile || name == weightsFile {
			return nil, 0, fmt.Errorf("it has no %s, and only BERT models with one run in the process", name)
		}
	}
	for i, file := range files {
		if model == DefaultModel && file.Path == weightsFile {
			files[i].LFS.SHA256 = defaultChecksum
		}
		totalBytes += file.Size
		if file.Size > maxModelBytes {
			return nil, 0, errors.New("it is larger than 4 GiB")
		}
	}
	return files, totalBytes, nil
}

// nextPage matches the query of a Link header's next page. The rest of that address is not used, so the token goes nowhere else.
var nextPage = regexp.MustCompile(`<[^>?]*\?([^>]*)>\s*;\s*rel="?next\b`)

// listAll returns a repository's files by their paths.
func listAll(ctx context.Context, tree string) (map[string]remoteFile, error) {
	listed := map[string]remoteFile{}
	query := "recursive=true"
	for range maxListingPages {
		response, err := get(ctx, tree+"?"+query)
		if err != nil {
			return nil, err
		}
		var page []remoteFile
		err = json.NewDecoder(io.LimitReader(response.Body, maxListingBytes)).Decode(&page)
		if err = errors.Join(err, response.Body.Close()); err != nil {
			return nil, fmt.Errorf("read the list of its files: %w", err)
		}
		for _, file := range page {
			listed[file.Path] = file
		}
		next := nextPage.FindStringSubmatch(strings.Join(response.Header.Values("Link"), ","))
		if next == nil {
			return listed, nil
		}
		query = next[1]
	}
	return nil, fmt.Errorf("the list of its files has more than %d pages", maxListingPages)
}

func (f remoteFile) save(ctx context.Context, from, dir string, progress io.Writer) error {
	response, err := get(ctx, from+"/"+f.Path)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	path := filepath.Join(dir, filepath.FromSlash(f.Path))
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	sum, want := sha256.New(), f.LFS.SHA256
	if want == "" {
		sum, want = sha1.New(), f.GitID
		fmt.Fprintf(sum, "blob %d\x00", f.Size)
	}
	_, err = io.Copy(io.MultiWriter(file, sum, progress), io.LimitReader(response.Body, f.Size))
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if got := hex.EncodeToString(sum.Sum(nil)); got != want {
		return fmt.Errorf("its checksum is %s, and should be %s", got, want)
	}
	return nil
}

func get(ctx context.Context, path string) (*http.Response, error) {
	endpoint := strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, endpoint+"/"+path, nil)
	if err != nil {
		return nil, err
	}
	if token := strings.TrimSpace(os.Getenv("HF_TOKEN")); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("%s answered %s", request.URL.Host, response.Status), response.Body.Close())
	}
	return response, nil
}
