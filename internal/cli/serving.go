package cli

import (
	"crypto/tls"
	"crypto/x509"
	"os"

	"github.com/nats-io/nats.go"
)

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
