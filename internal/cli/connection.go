package cli

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/spf13/pflag"

	"github.com/taskbrief/taskbrief/internal/private"
	"github.com/taskbrief/taskbrief/internal/stream/subject"
	"github.com/taskbrief/taskbrief/internal/text/textfile"
)

const reconnectWait = 250 * time.Millisecond

// Connection holds the flags that say which NATS server to use, and as whom.
type Connection struct {
	URL       string
	Namespace subject.Namespace
	Domain    subject.Domain

	Token    string
	User     string
	Password string

	inboxPrefix               string
	credsFile, nkeyFile       string
	caFile, certFile, keyFile string
	// urlFlag tells whether the user has named the server.
	urlFlag *pflag.Flag
}

// AddFlags adds --nats, --namespace, --js-domain and the flags for authentication and TLS.
func (c *Connection) AddFlags(flags *pflag.FlagSet, defaultURL string) {
	flags.StringVar(&c.URL, "nats", defaultURL, "`URL` of the NATS server, or several with commas between")
	c.urlFlag = flags.Lookup("nats")
	flags.StringVar((*string)(&c.Namespace), "namespace", "", "tenant `name` that prefixes every subject")
	flags.StringVar((*string)(&c.Domain), "js-domain", "", "`name` of the JetStream domain that holds the stream, if it is behind a leaf node")
	flags.StringVar(&c.credsFile, "creds", "", "NATS credentials `file`")
	flags.StringVar(&c.nkeyFile, "nkey", "", "`file` with an NKey seed")
	flags.StringVar(&c.Token, "token", "", "NATS `token`; the variable keeps it out of process lists")
	flags.StringVar(&c.User, "user", "", "NATS user `name`")
	flags.StringVar(&c.Password, "password", "", "the user's `password`; the variable keeps it out of process lists")
	flags.StringVar(&c.inboxPrefix, "inbox-prefix", "", "`subject` under which replies come, in place of _INBOX, for a user who may not hear others' replies")
	flags.StringVar(&c.caFile, "tls-ca", "", "PEM `file` with the authority that signed the server's certificate")
	flags.StringVar(&c.certFile, "tls-cert", "", "PEM `file` with a client certificate, for mutual TLS")
	flags.StringVar(&c.keyFile, "tls-key", "", "PEM `file` with the client certificate's key")
	Rivals(flags, "creds", "nkey", "token", "user")
	for _, other := range []string{"creds", "nkey", "token"} {
		Overrides(flags, other, "password")
	}
}

// Options checks the flags, and returns the options for authentication and TLS.
func (c *Connection) Options() ([]nats.Option, error) {
	if err := c.check(); err != nil {
		return nil, WithExit(ExitUsage, err)
	}
	var options []nats.Option
	switch {
	case c.credsFile != "":
		options = append(options, nats.UserCredentials(c.credsFile))
	case c.nkeyFile != "":
		option, err := nkeyOption(c.nkeyFile)
		if err != nil {
			return nil, Usagef("--nkey %s: %w: name a file with a user's seed, which starts with SU", c.nkeyFile, err)
		}
		options = append(options, option)
	case c.Token != "":
		options = append(options, nats.Token(c.Token))
	case c.User != "":
		options = append(options, nats.UserInfo(c.User, c.Password))
	}
	if c.inboxPrefix != "" {
		options = append(options, nats.CustomInboxPrefix(c.inboxPrefix))
	}
	if c.caFile != "" {
		options = append(options, nats.RootCAs(c.caFile))
	}
	if c.certFile != "" {
		options = append(options, nats.ClientCert(c.certFile, c.keyFile))
	}
	return options, nil
}

// nkeyOption is [nats.NkeyOptionFromSeed] for a file with stray spaces, or in the encoding that PowerShell writes.
func nkeyOption(path string) (nats.Option, error) {
	file, err := textfile.Open(path)
	if err != nil {
		return nil, err
	}
	key, err := nkeys.ParseDecoratedUserNKey(bytes.ReplaceAll(file.Text, []byte(" "), nil))
	if err != nil {
		return nil, err
	}
	public, err := key.PublicKey()
	return nats.Nkey(public, key.Sign), err
}

func (c *Connection) check() error {
	methods := 0
	for _, given := range []string{c.credsFile, c.nkeyFile, c.Token, c.User} {
		if given != "" {
			methods++
		}
	}
	switch {
	case methods > 1:
		return errors.New("give only one of --creds, --nkey, --token and --user, or only one of their TASKBRIEF_ variables")
	case c.Password != "" && c.User == "":
		return errors.New("--password needs --user")
	case c.inboxPrefix != "" && slices.ContainsFunc(strings.Split(c.inboxPrefix, "."), func(token string) bool { return subject.CheckSession(token) != nil }):
		return errors.New("--inbox-prefix is not a plain subject: write it as _INBOX_shop, without wildcards, spaces or a final dot")
	case (c.certFile == "") != (c.keyFile == ""):
		return errors.New("give --tls-cert and --tls-key together")
	}
	files := map[string]string{"creds": c.credsFile, "nkey": c.nkeyFile, "tls-ca": c.caFile, "tls-cert": c.certFile, "tls-key": c.keyFile}
	for flag, path := range files {
		// The path is left out, as people paste the secret itself here.
		if _, err := os.Stat(path); path != "" && err != nil {
			return fmt.Errorf("--%s: %w: give the path of a file", flag, errors.Unwrap(err))
		}
	}
	return errors.Join(c.Namespace.Check(), c.Domain.Check())
}

// Connect connects once, and from then on reconnects for ever. The extra options are applied last.
func (c *Connection) Connect(name string, extra ...nats.Option) (*nats.Conn, error) {
	options, err := c.Options()
	if err != nil {
		return nil, err
	}
	options = append(options, nats.Name(name), nats.MaxReconnects(-1), nats.ReconnectWait(reconnectWait), nats.IgnoreAuthErrorAbort())
	// Anybody on this machine may take the default port while no worker runs.
	if c.urlFlag != nil && !c.urlFlag.Changed && !c.hasCredentials() {
		options = append(options, nats.SetCustomDialer(&private.Dialer{Dialer: net.Dialer{Timeout: nats.DefaultTimeout}}))
	}
	conn, err := nats.Connect(c.URL, append(options, extra...)...)
	if err != nil {
		return nil, c.explain(err)
	}
	return conn, nil
}

func (c *Connection) hasCredentials() bool {
	return c.credsFile+c.nkeyFile+c.Token+c.User+c.certFile != "" || strings.Contains(c.URL, "@")
}

func (c *Connection) explain(err error) error {
	if _, ok := errors.AsType[*url.Error](err); ok { // it quotes the URL, password and all
		return Usagef("--nats is not a URL: write it as nats://host:4222, with any password in --password")
	}
	wayOut := "start a worker or a NATS server there, or name another with --nats"
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch text := strings.ToLower(err.Error()); {
	case errors.Is(err, private.ErrOtherServer):
		wayOut = "if you trust that user, name the server with --nats or TASKBRIEF_NATS; otherwise start your worker on another port with --listen"
	case untrusted:
		wayOut = "name the server's authority with --tls-ca, and use a host name that is in its certificate"
	case strings.Contains(text, "tls") || strings.Contains(text, "secure connection") || strings.Contains(text, "certificate"):
		wayOut = "check that the server uses TLS, and --tls-ca, --tls-cert and --tls-key"
	case errors.Is(err, nats.ErrAuthorization) && !c.hasCredentials():
		wayOut = "check --creds, --nkey, --token, or --user and --password; a worker that has none serves only the user who started it, so to share one, give it and its clients the same TASKBRIEF_TOKEN"
	case strings.Contains(text, "auth") || strings.Contains(text, "nkey") || strings.Contains(text, "jwt"):
		wayOut = "check --creds, --nkey, --token, or --user and --password"
	}
	return WithExit(ExitUnavailable, fmt.Errorf("cannot connect to %s (%w): %s", c.Address(), err, wayOut))
}

// Address is the URL without credentials, for messages and logs.
func (c *Connection) Address() string {
	// A password may hold a comma, so everything before the last @ goes, other servers included.
	if at := strings.LastIndexByte(c.URL, '@'); at >= 0 {
		return c.URL[at+1:]
	}
	return c.URL
}

// ServerSide reads the flags as the embedded server means them: the NKey that clients must hold, and the server's
// own certificate, with the authority that must have signed the clients'.
func (c *Connection) ServerSide() (publicNKey string, serving *tls.Config, err error) {
	options, err := c.Options()
	if err != nil {
		return "", nil, err
	}
	switch {
	case c.credsFile != "":
		return "", nil, Usagef("--creds needs a server that an operator set up: join one with --nats, or use --nkey, --token or --user")
	case c.User != "" && c.Password == "":
		return "", nil, Usagef("--user needs --password")
	case c.caFile != "" && c.certFile == "":
		return "", nil, Usagef("--tls-ca makes the embedded server ask for client certificates, so it needs its own: add --tls-cert and --tls-key")
	}
	var client nats.Options
	for _, option := range options {
		if err := option(&client); err != nil {
			return "", nil, WithExit(ExitUsage, err)
		}
	}
	if c.certFile == "" {
		return client.Nkey, nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return "", nil, Usagef("--tls-cert and --tls-key: %w", err)
	}
	serving = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	if c.caFile != "" {
		authority, err := os.ReadFile(c.caFile)
		if err != nil {
			return "", nil, Usagef("--tls-ca: %w", err)
		}
		serving.ClientAuth, serving.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
		serving.ClientCAs.AppendCertsFromPEM(authority) // the client's options have checked it
	}
	return client.Nkey, serving, nil
}

// InProcess connects to an embedded server without the network, and so without TLS.
func InProcess(server nats.InProcessConnProvider) nats.Option {
	return func(options *nats.Options) error {
		options.InProcessServer = server
		options.Secure, options.TLSConfig, options.TLSCertCB, options.RootCAsCB = false, nil, nil, nil
		return nil
	}
}
