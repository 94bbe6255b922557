package publisher

import (
	"testing"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/testbed"
)

func TestMCPStopsForAMistakeButNotForAMissingServer(t *testing.T) {
	t.Chdir(t.TempDir()) // outside any repository
	b := newBed(t)
	b.run("mcp").fails(cli.ExitUsage, "--session")
	b.run("mcp", "-s", "s", "--scopes", "private").fails(cli.ExitUsage, "shared-")
	b.run("mcp", "-s", "s", "--password", "p").fails(cli.ExitUsage, "--user")
	if printed := b.run("mcp", "-s", "s", "--scopes", "shared-a,shared-b").prints(); printed != "" {
		t.Errorf("standard output is the protocol's, but has %q", printed)
	}
	stopped := testbed.StartServer(t)
	url := stopped.ClientURL()
	stopped.Shutdown()
	b.run("mcp", "-s", "s", "--nats", url).fails(0, "each tool call tries again")
}
