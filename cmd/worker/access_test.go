//go:build unix

package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"github.com/taskbrief/taskbrief/internal/cli"
)

// access is one way to guard a server.
type access struct {
	// server sets up a server to join, and embedded holds the flags for the same, if the embedded one can do it.
	server   *server.Options
	embedded []string
	// right and wrong are a client's flags. hint is what a refusal points to.
	right []string
	wrong [][]string
	hint  string
}

func TestEveryWayToAuthenticate(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*testing.T) access{
		"token": byToken, "password": byPassword, "nkey": byNKey, "credentials": byCredentials, "TLS": byTLS, "mutual TLS": byMutualTLS,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := prepare(t)
			a.server.JetStream = true
			url := startServer(t, a.server, nil).ClientURL()
			start(t, append([]string{"--nats", url}, a.right...)...)
			a.check(t, url)
			refused := launch(t, append([]string{"--nats", url}, a.wrong[0]...)...)
			a.wantRefusal(t, refused.exitCode(), refused.log.String())

			if a.embedded != nil {
				a.check(t, start(t, a.embedded...).NATS)
			}
		})
	}
}

func (a access) check(t *testing.T, url string) {
	t.Helper()
	task := []string{"--nats", url, "task", "--wait", "Water the plants"}
	mustPublish(t, slices.Concat(task, a.right)...)
	for _, wrong := range a.wrong {
		printed, code := publish(t, slices.Concat(task, wrong)...)
		a.wantRefusal(t, code, printed)
	}
}

func (a access) wantRefusal(t *testing.T, code int, printed string) {
	t.Helper()
	if code != cli.ExitUnavailable || strings.Count(printed, "\n") != 1 || !strings.Contains(printed, a.hint) || strings.Contains(printed, "s3cret") {
		t.Errorf("exit code %d with %q, want a one-line refusal that names %s and no secret", code, printed, a.hint)
	}
}

func byToken(*testing.T) access {
	right := []string{"--token", "s3cret"}
	return access{&server.Options{Authorization: "s3cret"}, right, right, [][]string{{"--token", "s3cret2"}, nil}, "--token"}
}

func byPassword(*testing.T) access {
	right := []string{"--user", "me", "--password", "s3cret"}
	wrong := [][]string{{"--user", "me", "--password", "s3cret2"}, {"--user", "you", "--password", "s3cret"}, nil}
	return access{&server.Options{Username: "me", Password: "s3cret"}, right, right, wrong, "--password"}
}

func byNKey(t *testing.T) access {
	key := must(nkeys.CreateUser())
	right := []string{"--nkey", writeFile(t, must(key.Seed()))}
	wrong := [][]string{{"--nkey", writeFile(t, must(must(nkeys.CreateUser()).Seed()))}, nil}
	return access{&server.Options{Nkeys: []*server.NkeyUser{{Nkey: must(key.PublicKey())}}}, right, right, wrong, "--nkey"}
}

func byCredentials(t *testing.T) access {
	operator, system, account := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateAccount())
	accounts := &server.MemAccResolver{}
	for _, key := range []nkeys.KeyPair{system, account} {
		claims := jwt.NewAccountClaims(must(key.PublicKey()))
		if key == account {
			claims.Limits.JetStreamLimits = jwt.JetStreamLimits{MemoryStorage: -1, DiskStorage: -1, Streams: -1, Consumer: -1}
		}
		if err := accounts.Store(claims.Subject, must(claims.Encode(operator))); err != nil {
			t.Fatal(err)
		}
	}
	userOf := func(account nkeys.KeyPair) []string {
		user := must(nkeys.CreateUser())
		token := must(jwt.NewUserClaims(must(user.PublicKey())).Encode(account))
		return []string{"--creds", writeFile(t, must(jwt.FormatUserConfig(token, must(user.Seed()))))}
	}
	options := &server.Options{TrustedKeys: []string{must(operator.PublicKey())}, AccountResolver: accounts, SystemAccount: must(system.PublicKey())}
	return access{options, nil, userOf(account), [][]string{userOf(must(nkeys.CreateAccount())), nil}, "--creds"}
}

func byTLS(t *testing.T) access {
	authority := issue(t, nil)
	serving := issue(t, authority)
	options := &server.Options{TLSConfig: must(server.GenTLSConfig(&server.TLSConfigOpts{CertFile: serving.certFile, KeyFile: serving.keyFile}))}
	return access{options, serving.flags(), authority.trust(), [][]string{issue(t, nil).trust(), nil}, "--tls-ca"}
}

func byMutualTLS(t *testing.T) access {
	authority := issue(t, nil)
	serving := issue(t, authority)
	config := must(server.GenTLSConfig(&server.TLSConfigOpts{CertFile: serving.certFile, KeyFile: serving.keyFile, CaFile: authority.certFile, Verify: true}))
	trust := authority.trust()
	wrong := [][]string{trust, slices.Concat(trust, issue(t, issue(t, nil)).flags())}
	return access{&server.Options{TLSConfig: config}, slices.Concat(trust, serving.flags()), slices.Concat(trust, issue(t, authority).flags()), wrong, "--tls-cert"}
}

type identity struct {
	certificate       *x509.Certificate
	key               ed25519.PrivateKey
	certFile, keyFile string
}

func (i *identity) flags() []string {
	return []string{"--tls-cert", i.certFile, "--tls-key", i.keyFile}
}
func (i *identity) trust() []string { return []string{"--tls-ca", i.certFile} }

// issue makes a certificate for 127.0.0.1, or an authority if there is none to sign it.
func issue(t *testing.T, authority *identity) *identity {
	i := &identity{key: ed25519.NewKeyFromSeed([]byte(rand.Text() + rand.Text())[:ed25519.SeedSize])}
	i.certificate = &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: authority == nil, BasicConstraintsValid: true,
	}
	if authority == nil {
		authority = i
	}
	signed := must(x509.CreateCertificate(rand.Reader, i.certificate, authority.certificate, i.key.Public(), authority.key))
	i.certFile = writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))
	i.keyFile = writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(i.key))}))
	return i
}
