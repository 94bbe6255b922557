package private

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
)

const root = 0

// KnowsPeers reports whether this system tells who is at the other end of a loopback connection. A server asks at its
// start, before any client can make the trial fail.
var KnowsPeers = sync.OnceValue(func() bool {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		listener, err = net.Listen("tcp", "[::1]:0")
	}
	if err != nil {
		return false
	}
	defer listener.Close()
	address := listener.Addr().(*net.TCPAddr).AddrPort()
	_, err = socketOwner(address, netip.AddrPortFrom(address.Addr(), 0))
	return err == nil
})

// CheckPeer refuses the client of a loopback connection unless it belongs to this process's user or to root, or the
// system cannot tell of any. It admits a connection within the process.
func CheckPeer(server, client net.Addr) error { return checkPeer(server, client, os.Geteuid()) }

func checkPeer(server, client net.Addr, user int) error {
	from, isTCP := client.(*net.TCPAddr)
	if client != nil && !isTCP || !KnowsPeers() {
		return nil
	}
	to, _ := server.(*net.TCPAddr)
	owner, err := socketOwner(from.AddrPort(), to.AddrPort())
	switch {
	case err != nil:
		return fmt.Errorf("without credentials, only the user who started the worker is served, and the client's user is not known (%w)", err)
	case owner != user && owner != root:
		return fmt.Errorf("without credentials, only the user who started the worker is served, and the client is user %d", owner)
	}
	return nil
}

var errNoSocket = errors.New("it has closed its socket, or has none on this system")

// firstPerson is the lowest id that Linux gives a person. Below it are root, who also runs Docker's proxy, and the services.
const firstPerson = 1000

// ErrOtherServer says that a server was refused for its user.
var ErrOtherServer = errors.New("the server there belongs to another user")

// Dialer makes connections that send nothing to a server of another person on this machine. The server must speak first,
// as NATS does, since a socket has no owner until it is accepted.
type Dialer struct{ net.Dialer }

// Dial implements [github.com/nats-io/nats.go.CustomDialer].
func (d *Dialer) Dial(network, address string) (net.Conn, error) {
	conn, err := d.Dialer.Dial(network, address)
	if err != nil {
		return nil, err
	}
	return checkedConn{conn, sync.OnceValue(func() error { return checkServer(conn) })}, nil
}

type checkedConn struct {
	net.Conn
	check func() error
}

func (c checkedConn) Write(data []byte) (int, error) {
	if err := c.check(); err != nil {
		return 0, err
	}
	return c.Conn.Write(data)
}

// checkServer admits a server that has no socket here, such as one in a container behind a forwarded port.
func checkServer(conn net.Conn) error {
	owner, err := socketOwner(conn.RemoteAddr().(*net.TCPAddr).AddrPort(), conn.LocalAddr().(*net.TCPAddr).AddrPort())
	if err == nil && owner >= firstPerson && owner != os.Geteuid() {
		return fmt.Errorf("%w, with the id %d", ErrOtherServer, owner)
	}
	return nil
}
