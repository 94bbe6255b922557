package cli

import (
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
)

func startServer(t *testing.T, options server.Options) *server.Server {
	t.Helper()
	options.Host, options.Port, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, true
	s, err := server.NewServer(&options)
	if err != nil {
		t.Fatal(err)
	}
	s.Start()
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(10 * time.Second) {
		t.Fatal("the server did not start")
	}
	return s
}

func TestConnect(t *testing.T) {
	key := must(nkeys.CreateUser())
	public, seedFile := must(key.PublicKey()), writeFile(t, []byte("\uFEFF"+string(must(key.Seed()))+" \r\n"))
	users := startServer(t, server.Options{
		Users: []*server.User{{Username: "me", Password: "right"}},
		Nkeys: []*server.NkeyUser{{Nkey: public}},
	}).Addr().String()
	token := startServer(t, server.Options{Authorization: "right"}).Addr().String()

	for _, c := range []struct {
		connection Connection
		want       string
	}{
		{Connection{URL: users, User: "me", Password: "right"}, ""},
		{Connection{URL: users, nkeyFile: seedFile}, ""},
		{Connection{URL: users, nkeyFile: writeFile(t, must(jwt.DecorateSeed(must(key.Seed()))))}, ""},
		{Connection{URL: token, Token: "right"}, ""},
		{Connection{URL: token, Token: "s3cret"}, "check --creds"},
		{Connection{URL: "nats://me:s3cret@" + users}, "check --creds"},
		{Connection{URL: "nats://me:s3cret%@" + users}, "not a URL"},
		{Connection{URL: "tls://" + users}, "--tls-ca"},
		{Connection{URL: users, credsFile: "s3cret"}, "--creds: no such file"},
		{Connection{URL: users, Token: "s3cret", User: "me"}, "only one"},
		{Connection{URL: users, certFile: seedFile}, "together"},
		{Connection{URL: users, Namespace: "a.b"}, "namespace"},
	} {
		wantConnect(t, c.connection, c.want)
	}
}
