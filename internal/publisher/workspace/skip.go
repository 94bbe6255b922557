package workspace

import (
	"bytes"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Why a path is not synced.
const (
	skipBinary        = "binary"
	skipGenerated     = "generated"
	skipMinified      = "minified"
	skipDependency    = "dependency folder"
	skipWorktree      = "another worktree"
	skipBadNotebook   = "not a valid notebook"
	skipLargeNotebook = "notebook over 64 MiB"
	skipTool          = "a tool's own files"
	skipSecret        = "may hold keys"
	skipTemporary     = "temporary"
	skipLarge         = "over 1 MiB"
	skipEmpty         = "empty"
	skipLink          = "link"
	skipSpecial       = "not a regular file"
	skipName          = "name cannot be an id"
	skipSameID        = "another file has the same id"
)

const (
	maxFileBytes = 1 << 20
	maxPathBytes = 1024
)

func reasons(lists map[string]string) map[string]string {
	byName := map[string]string{}
	for reason, list := range lists {
		for name := range strings.FieldsSeq(list) {
			byName[name] = reason
		}
	}
	return byName
}

var (
	// Names such as build, dist and target are left to ignore files, since they also hold source.
	folderReasons = reasons(map[string]string{
		skipDependency: "node_modules bower_components jspm_packages vendor site-packages .venv .yarn .pnpm-store Pods Carthage",
		skipTool: `.git .hg .svn .jj .idea .vs .cache .gradle .tox .nox .mypy_cache .pytest_cache .ruff_cache __pycache__
			.next .nuxt .svelte-kit .turbo .terraform taskbrief-data`,
		skipSecret: ".ssh .gnupg .aws .kube",
	})
	// folderMarkers are files by which a folder shows what it is.
	folderMarkers = reasons(map[string]string{skipDependency: "pyvenv.cfg conda-meta", skipGenerated: "CACHEDIR.TAG CMakeCache.txt"})

	nameReasons = reasons(map[string]string{
		skipSecret:    ".envrc .netrc _netrc .npmrc .pypirc .pgpass .htpasswd .git-credentials credentials credentials.json kubeconfig",
		skipGenerated: "go.sum go.work.sum package-lock.json npm-shrinkwrap.json pnpm-lock.yaml packages.lock.json",
		skipTool:      ".git .gitignore .taskbriefignore .gitattributes .gitkeep .ds_store",
	})
	extensionReasons = reasons(map[string]string{
		skipSecret:    ".env .pem .key .p8 .p12 .pfx .ppk .jks .keystore .kdbx .gpg .creds .nk .tfstate .tfvars",
		skipGenerated: ".lock .lockb .map .snap .svg",
		skipTemporary: ".swp .swo .swx .tmp .bak .orig .rej",
		skipBinary: `.png .jpg .jpeg .gif .webp .ico .bmp .pdf .zip .gz .bz2 .xz .zst .tar .7z .jar .class .pyc .o .a .so
			.syso .dll .dylib .exe .wasm .woff .woff2 .ttf .otf .mp3 .mp4 .wav .sqlite .db .onnx .safetensors`,
	})
	sshKeyName = regexp.MustCompile(`^id_(rsa|dsa|ecdsa|ed25519)[^.]*$`)
)

// reasonByName says why a file's or a folder's name rules it out, or returns "".
func reasonByName(file string, isFolder bool) string {
	name := path.Base(file)
	if len(file) > maxPathBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) ||
		strings.TrimSpace(name) != name || strings.HasPrefix(name, byteOrderMark) {
		return skipName
	}
	if isFolder {
		return folderReasons[name]
	}
	switch name = strings.ToLower(name); {
	case nameReasons[name] != "":
		return nameReasons[name]
	case extensionReasons[path.Ext(name)] == skipSecret, strings.HasPrefix(name, ".env.") || strings.HasPrefix(name, ".env-"),
		strings.HasPrefix(name, "id_") && sshKeyName.MatchString(name):
		return skipSecret
	case strings.HasSuffix(name, "~"), strings.HasPrefix(name, ".#"), name[0] == '#' && strings.HasSuffix(name, "#"),
		strings.Contains(name, "___jb_"):
		return skipTemporary
	case strings.HasSuffix(name, ".min.js"), strings.HasSuffix(name, ".min.css"):
		return skipMinified
	}
	return extensionReasons[path.Ext(name)]
}

func reasonByMarker(folder string) string {
	for marker, reason := range folderMarkers {
		if exists(filepath.Join(folder, marker)) {
			return reason
		}
	}
	return ""
}

const byteOrderMark = "\uFEFF"

var privateKey = regexp.MustCompile(`^\s*(-----BEGIN [A-Z ]*(PRIVATE KEY|NATS USER JWT)|PuTTY-User-Key-File|\{\s*"type":\s*"service_account")`)

// reasonByContent says why a file's text rules it out, or returns "".
func reasonByContent(text []byte, isProse bool) string {
	const headBytes, minifiedFrom, minifiedLineBytes = 8 << 10, 2 << 10, 500
	head := text[:min(len(text), headBytes)]
	switch {
	case len(bytes.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || string(r) == byteOrderMark })) == 0:
		return skipEmpty
	case isBinary(head):
		return skipBinary
	case privateKey.Match(head):
		return skipSecret
	case saysGenerated(string(head), isProse):
		return skipGenerated
	case !isProse && len(text) > minifiedFrom && len(text) > minifiedLineBytes*(1+bytes.Count(text, []byte("\n"))):
		return skipMinified
	}
	return ""
}

// isBinary catches what decodes as text only because almost any bytes do.
func isBinary(head []byte) bool {
	odd, all := 0, 0
	for _, r := range string(head) {
		all++
		if r < ' ' && !unicode.IsSpace(r) && r != '\x1b' || r == utf8.RuneError {
			odd++
		}
	}
	return odd > 2+all/20
}
