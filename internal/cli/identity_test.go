package cli

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func writeFile(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// wantConnect checks that connecting works, or fails with a message that has want and no secret.
func wantConnect(t *testing.T, connection Connection, want string) {
	t.Helper()
	conn, err := connection.Connect("test")
	conn.Close()
	if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret")) {
		t.Errorf("%+v: got %v, want %q and no secret", connection, err, want)
	}
}

func TestMutualTLS(t *testing.T) {
	// One certificate is the authority, the server's and the client's.
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	cert := writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))}))
	private := writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}))
	config := must(server.GenTLSConfig(&server.TLSConfigOpts{CertFile: cert, KeyFile: private, CaFile: cert, Verify: true}))
	url := startServer(t, server.Options{TLSConfig: config, TLSTimeout: 10}).ClientURL()

	wantConnect(t, Connection{URL: url, caFile: cert, certFile: cert, keyFile: private}, "")
	wantConnect(t, Connection{URL: url, caFile: cert}, "--tls-cert")
	wantConnect(t, Connection{URL: url, certFile: cert, keyFile: private}, "authority with --tls-ca")
}

func TestCredentialsFile(t *testing.T) {
	operator, account, user := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateUser())
	accounts := &server.MemAccResolver{}
	if err := accounts.Store(must(account.PublicKey()), must(jwt.NewAccountClaims(must(account.PublicKey())).Encode(operator))); err != nil {
		t.Fatal(err)
	}
	url := startServer(t, server.Options{TrustedKeys: []string{must(operator.PublicKey())}, AccountResolver: accounts}).ClientURL()
	creds := string(must(jwt.FormatUserConfig(must(jwt.NewUserClaims(must(user.PublicKey())).Encode(account)), must(user.Seed()))))

	wantConnect(t, Connection{URL: url, credsFile: writeFile(t, []byte(creds))}, "")
	wantConnect(t, Connection{URL: url, credsFile: writeFile(t, []byte(strings.ReplaceAll(creds, "\n", "\r\n")))}, "")
	wantConnect(t, Connection{URL: url, credsFile: writeFile(t, []byte("s3cret"))}, "check --creds")
}
