package main

import (
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/testbed"
)

// asNobody makes connections that belong to the user nobody.
var asNobody = &net.Dialer{Control: func(_, _ string, socket syscall.RawConn) (err error) {
	_ = socket.Control(func(fd uintptr) { err = syscall.Fchown(int(fd), 65534, 65534) })
	return err
}}

func TestAnotherUserNeedsAToken(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can act as another user")
	}
	t.Parallel()
	const token = "correct-horse-battery"
	browser := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: asNobody.DialContext}}
	get := func(url string, status int, text string) {
		t.Helper()
		request := must(http.NewRequestWithContext(patient(t), http.MethodGet, url, nil))
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := browser.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if body := string(must(io.ReadAll(response.Body))); response.StatusCode != status || !strings.Contains(body, text) {
			t.Errorf("%s: got %d %.200q, want %d with %q", url, response.StatusCode, body, status, text)
		}
	}

	own := start(t, "--api")
	get(own.HTTP+"/", http.StatusForbidden, "--inspector-token")
	get(own.HTTP+"/v1/status", http.StatusForbidden, `"other_user"`)
	for _, open := range []string{"/healthz", "/readyz", "/metrics"} {
		get(own.HTTP+open, http.StatusOK, "")
	}
	_, err := (&cli.Connection{URL: own.NATS}).Connect("stranger", nats.SetCustomDialer(asNobody))
	if err == nil || !strings.Contains(err.Error(), "only the user who started it") {
		t.Errorf("got %v, want a refusal with its reason", err)
	}
	if own.stop(t); !strings.Contains(own.log.String(), "the client is user 65534") {
		t.Error("the log does not say who was refused")
	}

	shared := start(t, "--api", "--token", token, "--api-token", token, "--inspector-token", token)
	get(shared.HTTP+"/", http.StatusOK, "")
	get(shared.HTTP+"/v1/status", http.StatusOK, "")
	testbed.Connect(t, shared.NATS, nats.SetCustomDialer(asNobody), nats.Token(token))
}

func TestEveryFileOfTheDataFolderIsIgnoredAndPrivate(t *testing.T) {
	t.Parallel()
	data := filepath.Dir(writeFile(t, nil)) // so each entry must be named
	worker := start(t, "--data", data)
	mustPublish(t, "--nats", worker.NATS, "task", "--wait", "Water the plants")
	worker.stop(t)
	ignored := string(must(os.ReadFile(filepath.Join(data, ".gitignore"))))
	must(0, fs.WalkDir(os.DirFS(data), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." || path == "file" || path == ".gitignore" {
			return err
		}
		top, _, _ := strings.Cut(path, "/")
		if mode := must(entry.Info()).Mode(); mode&0o077 != 0 || !strings.Contains(ignored, "/"+top+"\n") {
			t.Errorf("%s has the mode %v, and git ignores %q", path, mode, ignored)
		}
		return nil
	}))
}
