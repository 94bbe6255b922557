package workspace

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

func TestOnlyDifferencesAreSent(t *testing.T) {
	const source = "package café\n\nfunc Brew() {}\n"
	tr := newTree(t, map[string]string{
		"cafe\u0301.go": source, "old.go": "package walrus\n", "README.md": "# Herons\n", ".prompts/learnings/retry.md": "Back off.\n",
	})
	tr.withWorker()
	for _, kind := range []string{event.KindContext, event.KindCode, event.KindLearning} {
		_, err := tr.client.Publish(t.Context(), session, event.Knowledge{Kind: kind, ID: "mine-" + kind, Content: "pelican " + kind})
		tr.must(err)
	}
	tr.syncs("README.md café.go old.go retry.md", "")
	for id, kind := range map[string]string{"README.md": event.KindContext, "café.go": event.KindCode, "retry.md": event.KindLearning} {
		_, err := tr.client.Get(t.Context(), session, event.Key{Kind: kind, ID: id})
		tr.must(err)
	}
	tr.syncs("", "")

	asOnWindows, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(source, "\n", "\r\n"))
	tr.must(err)
	tr.write(map[string]string{"cafe\u0301.go": asOnWindows, "README.md": "# Egrets\n", ".prompts/learnings/retry.md": ""})
	tr.must(os.Rename(tr.path("old.go"), tr.path("new.go")))
	tr.syncs("README.md new.go", "old.go retry.md")
	tr.must(errors.Join(tr.finds("walrus", "new.go"), tr.finds("herons", ""), tr.finds("pelican", "mine-code mine-context mine-learning")))
}

func TestWhatCannotBeReadIsKept(t *testing.T) {
	tr := newTree(t, map[string]string{"a/a.go": "package a\n", "b.go": "package b\n"})
	tr.withWorker()
	tr.syncs("a/a.go b.go", "")
	tr.write(map[string]string{"a/.gitignore": "x\n\x00\x00", "a/private.go": "package a\n"})
	if report := tr.syncs("", ""); len(report.Failed) != 1 || report.Failed[0].Path != "a" {
		t.Errorf("failed: %v", report.Failed)
	}

	// A folder in a file's place cannot be read even by the superuser.
	s := tr.syncer()
	tr.write(map[string]string{"c.go": "package c\n"})
	tr.syncs("c.go", "")
	s.config.Progress = func(string, int) (func(int), func()) {
		return func(done int) {
			if done == 1 {
				tr.must(errors.Join(os.Remove(tr.path("c.go")), os.Mkdir(tr.path("c.go"), 0o755)))
			}
		}, func() {}
	}
	report, err := s.Sync(t.Context())
	if err != nil || len(report.Failed) != 2 || len(report.Forgotten) != 0 {
		t.Errorf("%+v, %v", report, err)
	}
}

func TestAnInterruptedSyncResumes(t *testing.T) {
	tr := newTree(t, nil)
	tr.withWorker()
	for i := range batchEvents + 1 {
		tr.write(map[string]string{fmt.Sprintf("f%03d.go", i): "package f\n"})
	}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	s := tr.syncer()
	s.config.Progress = func(string, int) (func(int), func()) {
		return func(done int) {
			if done == batchEvents {
				interrupt()
			}
		}, func() {}
	}
	if _, err := s.Sync(ctx); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	tr.syncs(fmt.Sprintf("f%03d.go", batchEvents), "")
}

func TestAFileThatLostItsLastPartIsSentAgain(t *testing.T) {
	tr := newTree(t, map[string]string{"big.py": strings.Repeat("\t\t\"\"\n", maxFileBytes/8) + "def narwhal(): pass\n"})
	bed := tr.withWorker()
	js, err := bed.Conn.JetStream()
	tr.must(err)
	tr.syncs("big.py", "")
	tr.syncs("", "")
	firstPart, err := js.GetMsg("TASKS", 1)
	tr.must(err)
	_, err = js.Publish(firstPart.Subject, firstPart.Data)
	tr.must(errors.Join(err, tr.finds("narwhal", "")))
	tr.syncs("big.py", "")
	tr.must(tr.finds("narwhal", "big.py"))
}

func TestStrayBytesAreReported(t *testing.T) {
	tr := newTree(t, map[string]string{"a.go": "package walrus\n// caf\xe9\n", ".gitignore": "# caf\xe9\nb.go\n", "b.go": "package b\n"})
	tr.withWorker()
	report, err := tr.syncer().Sync(t.Context())
	tr.must(errors.Join(err, tr.finds("walrus", "a.go")))
	if len(report.Failed) > 0 || !slices.ContainsFunc(report.Warnings, func(w string) bool { return strings.HasPrefix(w, "a.go, line 2: the text is not UTF-8") }) {
		t.Errorf("%+v", report)
	}
}

func TestASecretIsNotPublishedAndNoLineMoves(t *testing.T) {
	const secret = "Xk3Lm9Qp" + "2Rs7Tv4Wz8Ab"
	const key = "-----BEGIN RSA " + "PRIVATE KEY-----\n" + secret + secret + secret + "\n" + secret + "\n-----END RSA PRIVATE KEY-----"
	text := "DB_PASSWORD = \"" + secret + "\"\nKEY = \"\"\"" + key + "\"\"\"\nwalrus = 1\n"
	tr := newTree(t, map[string]string{"settings.py": text})
	js, err := jetstream.New(tr.withWorker().Conn)
	tr.must(err)
	// An earlier release stored the file as it is.
	sum := sha256.Sum256([]byte(text))
	_, err = tr.client.Publish(t.Context(), session, event.Knowledge{
		Kind: event.KindCode, ID: "settings.py", Content: text, Source: event.SourceSync, Hash: hex.EncodeToString(sum[:16]),
	})
	tr.must(err)
	tr.syncs("settings.py", "")
	stream, err := js.Stream(t.Context(), "TASKS")
	tr.must(err)
	last, err := stream.GetLastMsgForSubject(t.Context(), "task.knowledge."+session)
	tr.must(err)
	stored, _ := event.DecodeKnowledge(last.Data)
	if strings.Contains(stored.Content, secret) || strings.Split(stored.Content, "\n")[5] != "walrus = 1" {
		t.Errorf("stored %q", stored.Content)
	}
	// Not even its hash depends on the password.
	tr.write(map[string]string{"settings.py": strings.Replace(text, secret, "Other"+secret, 1)})
	tr.syncs("", "")
}
