package filekind

import (
	"strings"
	"testing"
)

func TestRoleOf(t *testing.T) {
	for want, files := range map[Role]string{
		Source:  "pool.go src/contest.py Makefile src/main/java/com/example/Pool.java api/spec.go testing/clock.go .bashrc",
		Test:    "pool_test.go test_pool.py src/pool.spec.ts src/pool.test.js PoolTest.java tests/pool.rs a/testdata/in.txt",
		Example: "examples/pool/main.go example_test.go",
		Prose:   "README docs/pool.md notes.TXT tests/README.md",
		Data:    "package.json CMakeLists.txt requirements-dev.txt",
	} {
		for file := range strings.FieldsSeq(files) {
			if got := RoleOf(file); got != want {
				t.Errorf("%s has role %d, want %d", file, got, want)
			}
		}
	}
}
