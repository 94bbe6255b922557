package worker

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/worker/gate"
)

// tokenCommand takes the worker's own --api-token, and so its variable too.
func (s *settings) tokenCommand(key *pflag.Flag) *cobra.Command {
	command := &cobra.Command{
		Use:   "token",
		Short: "Print a token that opens only some sessions of the HTTP API",
		Example: `  worker token --session shop --allow read,write,claim
  worker token --session 'team-a-*' --session shared-style --ttl 1h`,
		Args: cobra.NoArgs,
	}
	flags := command.Flags()
	flags.SortFlags = false
	sessions := flags.StringArrayP("session", "s", nil, "`id` of a session to open, or the start of ids with * after it; may be repeated")
	verbs := flags.StringSlice("allow", []string{string(gate.Read)}, "`verbs` to allow: read, write, claim and forget")
	var ttl time.Duration
	flags.Var(cli.Duration(&ttl, 24*time.Hour), "ttl", "how long the token holds")
	flags.AddFlag(key)

	command.RunE = func(command *cobra.Command, _ []string) error {
		grant, err := newGrant(*sessions, *verbs)
		switch {
		case err != nil:
			return err
		case ttl < time.Second:
			return cli.Usagef("--ttl is too short: a token always expires, so give it a second or more")
		case s.api.token == "":
			return cli.Usagef("give the worker's --api-token, or TASKBRIEF_API_TOKEN: tokens are signed with it")
		}
		if err := s.api.check("api"); err != nil {
			return err
		}
		token, err := gate.Sign(strings.TrimSpace(s.api.token), grant, time.Now().Add(ttl))
		if err == nil {
			_, err = fmt.Fprintln(command.OutOrStdout(), token)
		}
		return err
	}
	return command
}

func newGrant(sessions, verbs []string) (grant gate.Grant, err error) {
	if len(sessions) == 0 || len(sessions) > subject.MaxPatterns {
		return grant, cli.Usagef("give --session from 1 to %d times: one that ends in * names many", subject.MaxPatterns)
	}
	for _, pattern := range sessions {
		if err := subject.CheckPattern(pattern); err != nil {
			return grant, cli.Usagef("--session: %w; a * may only come last", err)
		}
	}
	grant.Sessions = sessions
	if len(verbs) == 0 {
		return grant, cli.Usagef("--allow is empty: use read, write, claim or forget")
	}
	for _, name := range verbs {
		verb := gate.Verb(strings.ToLower(strings.TrimSpace(name)))
		if !slices.Contains(gate.Verbs, verb) {
			return grant, cli.Usagef("--allow %q is not known: use read, write, claim or forget", name)
		}
		grant.Allow = append(grant.Allow, verb)
	}
	return grant, nil
}
