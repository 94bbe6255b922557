// Package publisher is the command-line client. Each command has its own file.
package publisher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/taskbrief/taskbrief/internal/cli"
	"github.com/taskbrief/taskbrief/internal/publisher/project"
	"github.com/taskbrief/taskbrief/internal/stream/journal"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
	"github.com/taskbrief/taskbrief/pipeline/client"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Exit codes, beside those of package cli.
const (
	exitInvalid    = 4
	exitNotFound   = 5
	exitPartlySent = 6
)

// longestRetry keeps a publish's retries inside the stream's duplicate window.
const longestRetry = 90 * time.Second

// app holds what every command shares.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	args           []string

	connection cli.Connection
	session    string
	asJSON     bool
	timeout    time.Duration

	conn *nats.Conn
	// stream is kept for [app.readEvents], which a command may call often.
	stream *journal.Journal
}

// Run runs a command line, and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr, args: args}
	defer func() { a.conn.Close() }()
	root := a.rootCommand()
	if code := cli.Execute(ctx, root, args); !isHook(root, args) {
		return code
	}
	return 0
}

// Command describes the commands and their flags, for the manual. Use [Run] to run one.
func Command() *cobra.Command { return new(app).rootCommand() }

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "publisher",
		Short: "Publish taskbrief events, and ask what a session knows",
		Long: `Publish taskbrief events, and ask what a session knows.

Exit codes: 0 done, 1 failed, 2 wrong usage, 3 no server or worker in time,
4 invalid input, 5 not found, 6 partly sent, 130 interrupted.`,
		Example: `  export TASKBRIEF_SESSION=demo
  publisher knowledge --title "Upload limits" "Uploads over 50 MB go through the resumable endpoint"
  publisher task --wait "Fix large uploads that time out"`,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	flags := root.PersistentFlags()
	a.connection.AddFlags(flags, nats.DefaultURL)
	flags.StringVarP(&a.session, "session", "s", "", "the session's `id`; in a repository, its own by default")
	flags.BoolVar(&a.asJSON, "json", false, "print JSON, one value a line")
	flags.Var(cli.Duration(&a.timeout, 30*time.Second), "timeout", "how long to wait for the server or a worker, at each step")
	root.AddCommand(
		a.taskCommand(), a.resultCommand(), a.knowledgeCommand(), a.forgetCommand(), a.sendCommand(), a.runCommand(),
		a.cancelCommand(), a.failedCommand(), a.retryCommand(),
		a.searchCommand(), a.getCommand(), a.listCommand(), a.learningsCommand(), a.watchCommand(), a.statusCommand(),
		a.rejectedCommand(), a.exportCommand(), a.importCommand(), a.evalCommand(), a.syncCommand(), a.mcpCommand(),
		a.historyCommand(), a.hookCommand(), a.initCommand(),
	)
	return root
}

// action adapts a command's body to cobra, and gives its error an exit code.
func action(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		err := run(command.Context(), args)
		if _, partly := errors.AsType[partlySentError](err); partly {
			return cli.WithExit(exitPartlySent, err)
		}
		if errors.Is(err, context.DeadlineExceeded) {
			return cli.WithExit(cli.ExitUnavailable, fmt.Errorf("%w: check that a worker runs, or raise --timeout", err))
		}
		if code := exitCode(err); code != 0 {
			return cli.WithExit(code, err)
		}
		return err
	}
}

func exitCode(err error) int {
	_, invalid := errors.AsType[*event.Error](err)
	_, rejected := errors.AsType[*client.RejectedError](err)
	query, refused := errors.AsType[*client.QueryError](err)
	switch {
	case errors.Is(err, client.ErrNotFound):
		return exitNotFound
	case invalid, rejected, errors.Is(err, textfile.ErrInvalid), errors.Is(err, client.ErrTooLarge),
		refused && query.Code < http.StatusInternalServerError:
		return exitInvalid
	case refused && query.Code > http.StatusInternalServerError, errors.Is(err, client.ErrNoStream), errors.Is(err, client.ErrNoWorker),
		errors.Is(err, nats.ErrTimeout), errors.Is(err, nats.ErrConnectionReconnecting), errors.Is(err, jetstream.ErrNoStreamResponse):
		return cli.ExitUnavailable
	}
	return 0
}

// connect returns a client. The connection is made once, and closed by Run.
func (a *app) connect() (c *client.Client, err error) {
	if a.timeout <= 0 {
		return nil, cli.Usagef("--timeout must be above 0, such as 30s")
	}
	if a.conn == nil {
		// A missing permission is reported only here, while the request just times out.
		report := nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { a.note("%v", err) })
		if a.conn, err = a.connection.Connect("taskbrief publisher", report); err != nil {
			return nil, err
		}
	}
	return client.New(a.conn, client.Config{Namespace: string(a.connection.Namespace), Domain: string(a.connection.Domain), RetryFor: min(a.timeout, longestRetry)})
}

// connectToSession is connect for the commands that need --session.
func (a *app) connectToSession() (*client.Client, error) {
	if err := a.needSession(); err != nil {
		return nil, err
	}
	return a.connect()
}

// needSession checks the session. Without one, it takes that of the repository around the working folder.
func (a *app) needSession() error {
	if a.session == "" {
		repository := project.Find(".")
		if !repository.IsRepository() {
			return cli.Usagef("name a session with --session or TASKBRIEF_SESSION, or run this in a git repository")
		}
		a.session = a.sessionOf(repository)
	}
	if err := subject.CheckSession(a.session); err != nil {
		return cli.Usagef("--session: %w", err)
	}
	return nil
}

// sessionOf returns a project's own session.
func (a *app) sessionOf(p project.Project) string {
	ctx, cancel := context.WithTimeout(context.Background(), a.timeout)
	defer cancel()
	return p.Session(ctx, a.server(), a.openStream)
}

// server tells the server and its namespace apart from others.
func (a *app) server() string { return fmt.Sprint(a.connection.Address(), " ", a.connection.Namespace) }

// openStream is for the commands that read the stream themselves, and so need no worker.
func (a *app) openStream(ctx context.Context) (*journal.Journal, error) {
	if _, err := a.connect(); err != nil {
		return nil, err
	}
	stream, err := journal.FindIn(ctx, a.conn, a.connection.Domain, a.connection.Namespace)
	if errors.Is(err, journal.ErrMissing) {
		return nil, client.ErrNoStream
	}
	return stream, err
}

// inSession runs one step against the session, within --timeout.
func inSession[Request, Reply any](ctx context.Context, a *app, request Request,
	step func(*client.Client, context.Context, string, Request) (Reply, error),
) (none Reply, err error) {
	c, err := a.connectToSession()
	if err != nil {
		return none, err
	}
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	return step(c, ctx, a.session, request)
}
