// Package version says which build this is.
package version

import "runtime/debug"

// version is set by a release build, with -ldflags "-X github.com/taskbrief/taskbrief/internal/cli/version.version=…".
var version string

// String returns the release's version, or else the one that Go recorded in the binary.
func String() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
