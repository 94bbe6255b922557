package private

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// connect returns the server's end of a loopback connection, and the client's socket with its owner, who is never root.
func connect(t testing.TB, host string, family int) (server net.Conn, client *os.File, owner int) {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		t.Skip(err)
	}
	defer listener.Close()
	address := listener.Addr().(*net.TCPAddr).AddrPort()
	var to unix.Sockaddr = &unix.SockaddrInet6{Addr: address.Addr().As16(), Port: int(address.Port())}
	if family == unix.AF_INET {
		to = &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM, 0)
	if err != nil {
		t.Skip(err)
	}
	client = os.NewFile(uintptr(fd), "client")
	owner = os.Geteuid()
	if owner == root {
		owner = 65534
	}
	if err := errors.Join(client.Chown(owner, -1), unix.Connect(fd, to)); err != nil {
		t.Fatal(err)
	}
	server = must(listener.Accept())
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	return server, client, owner
}

func TestOnlyTheOwnUserIsAdmitted(t *testing.T) {
	for name, c := range map[string]struct {
		host   string
		family int
	}{
		"IPv4": {"127.0.0.1", unix.AF_INET}, "another loopback address": {"127.0.0.2", unix.AF_INET},
		"IPv6": {"::1", unix.AF_INET6}, "a mapped address": {"127.0.0.1", unix.AF_INET6},
	} {
		t.Run(name, func(t *testing.T) {
			server, client, owner := connect(t, c.host, c.family)
			check := func(user int) error { return checkPeer(server.LocalAddr(), server.RemoteAddr(), user) }
			if err := check(owner); err != nil {
				t.Errorf("its own user: %v", err)
			}
			if err := check(owner + 1); err == nil || !strings.Contains(err.Error(), "the client is user") {
				t.Errorf("another user: got %v", err)
			}
			if err := errors.Join(unix.Shutdown(int(client.Fd()), unix.SHUT_WR), check(owner)); err != nil {
				t.Errorf("once it has sent all: %v", err)
			}
			if err := errors.Join(client.Close(), check(owner+1)); !errors.Is(err, errNoSocket) {
				t.Errorf("once it has closed: got %v", err)
			}
		})
	}
}

func TestAListenerDoesNotStandForAClientThatIsGone(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	server := net.TCPAddrFromAddrPort(netip.MustParseAddrPort("127.0.0.1:1"))
	for _, client := range []net.Addr{listener.Addr(), nil} {
		if err := CheckPeer(server, client); !errors.Is(err, errNoSocket) {
			t.Errorf("%v: got %v", client, err)
		}
	}
}

func BenchmarkCheckPeer(b *testing.B) {
	server, _, owner := connect(b, "127.0.0.1", unix.AF_INET)
	for b.Loop() {
		if err := checkPeer(server.LocalAddr(), server.RemoteAddr(), owner); err != nil {
			b.Fatal(err)
		}
	}
}
