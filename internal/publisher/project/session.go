package project

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"github.com/taskbrief/taskbrief/internal/publisher/statefile"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/clip"
)

const (
	maxNameBytes = 64
	// maxLocalOrigins bounds a chain of clones of clones.
	maxLocalOrigins = 4
)

// choices is what a repository keeps of its session, so that a move or another remote does not change it.
type choices struct {
	First    string            `json:"first"`
	ByServer map[string]string `json:"by_server"`
}

// StateFile is the path of a file of ours in the repository's git folder.
func (p Project) StateFile(name string) string { return filepath.Join(p.CommonDir, "taskbrief", name) }

func (p Project) readChoices() (chosen choices) {
	statefile.Read(p.StateFile("session.json"), &chosen)
	return chosen
}

// Session returns the project's own session on a server. It is named after the repository, so every clone has the same.
// But where the server has a session that is named after the repository's path, that is the one with its memory. The
// stream is opened only until the choice is made.
func (p Project) Session(ctx context.Context, server string, open func(context.Context) (*journal.Journal, error)) string {
	byPath := sessionName(filepath.Base(p.Home), p.Home)
	if !p.IsRepository() {
		return byPath
	}
	chosen := p.readChoices()
	if session := chosen.ByServer[server]; session != "" {
		return session
	}
	stream, err := open(ctx)
	var last journal.Record
	if err == nil {
		last, err = stream.Last(ctx, stream.Namespace.Events(subject.Inputs, byPath)...)
	}
	session := byPath
	if last.Seq == 0 {
		session = cmp.Or(p.knownSession(ctx, maxLocalOrigins), byPath)
	}
	if err != nil || ctx.Err() != nil {
		return session
	}
	if chosen.ByServer == nil {
		chosen.ByServer = map[string]string{}
	}
	chosen.First = cmp.Or(chosen.First, session)
	chosen.ByServer[server] = session
	_ = statefile.Write(p.StateFile("session.json"), chosen) // a repository that cannot be written chooses again next time
	p.ShareSession(ctx)
	return session
}

// knownSession returns the session that the repository has had, or has from the one that it was cloned from, or "".
func (p Project) knownSession(ctx context.Context, hops int) string {
	if first := p.readChoices().First; first != "" {
		return first
	}
	remote := p.remote(ctx)
	if origin := At(strings.TrimSuffix(strings.TrimPrefix(remote, "file://"), "/.git")); hops > 0 && filepath.IsAbs(origin.Root) {
		return origin.knownSession(ctx, hops-1)
	}
	session := p.identity(ctx, remote)
	statefile.Read(aliasFile(session), &session)
	return session
}

// ShareSession tells the user's later clones of the repository's session, if they could not work it out: it may be named
// after a path, or after the first commit of a repository that has a remote now.
func (p Project) ShareSession(ctx context.Context) {
	session, identity := p.readChoices().First, p.identity(ctx, p.remote(ctx))
	if file := aliasFile(identity); session != "" && session != identity && !statefile.Read(file, new(string)) {
		_ = statefile.Write(file, session) // a later clone then starts a session of its own
	}
}

func aliasFile(identity string) string {
	folder, err := os.UserConfigDir()
	if err != nil || identity == "" {
		return ""
	}
	return filepath.Join(folder, "taskbrief", "sessions", identity+".json")
}

// identity is a session's name that every clone works out alike, or "" for an empty repository. The remote comes first, since
// a shallow clone lacks the first commit, and projects that began as copies of one template share it.
func (p Project) identity(ctx context.Context, remote string) string {
	if address := Address(remote); address != "" {
		return sessionName(path.Base(address), address)
	}
	const digits = 12
	if first, _ := Git(ctx, p.Root, "rev-list", "--first-parent", "--max-parents=0", "HEAD", "--"); len(first) > digits {
		return "repo-" + first[:digits]
	}
	return ""
}

// remote returns the URL of origin, or else of the first remote.
func (p Project) remote(ctx context.Context) (url string) {
	settings, _ := Git(ctx, p.Root, "config", "--local", "--get-regexp", `^remote\..*\.url$`) // it fails if there is none
	for line := range strings.Lines(settings) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if name == "remote.origin.url" {
			return value
		}
		url = cmp.Or(url, value)
	}
	return url
}

// Address returns a remote's host and path, which are the same over SSH and HTTPS. It is "" for a remote on this machine.
func Address(url string) string {
	forms := regexp.MustCompile(`^(?:[a-z+]+://(?:[^/]*@)?([^/:]+)(?::\d*)?/|(?:[^/:]*@)?([^/:\\]{2,}):/?)([^/].*?)(?:\.git)?/*$`)
	parts := forms.FindStringSubmatch(strings.ToLower(strings.TrimSpace(url)))
	if parts == nil {
		return ""
	}
	return parts[1] + parts[2] + "/" + parts[3]
}

// sessionName is a project's name, and a hash of what tells it from others of that name.
func sessionName(name, unique string) string {
	words := strings.FieldsFunc(strings.TrimSuffix(name, ".git"), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) })
	// The prefix keeps a folder named shared-api from becoming a scope that every session may read.
	return fmt.Sprintf("repo-%s-%.4x", clip.Head(strings.Join(words, "-"), maxNameBytes), sha256.Sum256([]byte(unique)))
}
