package pipeline

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

// ConnectOptions returns the options that a worker's connection needs, to repeat no answer and to notice a dead server.
func ConnectOptions() []nats.Option { return connectOptions(defaultAckWait) }

func connectOptions(ackWait time.Duration) []nats.Option {
	return []nats.Option{
		nats.MaxReconnects(-1),
		// An answer that waited out a long break in the buffer could arrive after another worker's.
		nats.ReconnectBufSize(-1),
		// The default takes six minutes to find that a server has gone silent.
		nats.PingInterval(5 * time.Second),
		nats.SetCustomDialer(pauseGuard{longest: ackWait / 2}),
	}
}

// pauseGuard dials connections that close themselves after the process has been paused. By then its events may have
// gone to another worker, and the answers still in its write buffer could be past the stream's duplicate window.
type pauseGuard struct{ longest time.Duration }

func (g pauseGuard) Dial(network, address string) (net.Conn, error) {
	conn, err := net.DialTimeout(network, address, nats.DefaultTimeout)
	if err != nil {
		return nil, err
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // or the system would go on sending answers after we have given up on a silent link
	}
	closed := make(chan struct{})
	guarded := &guardedConn{Conn: conn, longest: g.longest, closed: closed, markClosed: sync.OnceFunc(func() { close(closed) })}
	guarded.awake.Store(time.Now().UnixNano())
	go guarded.watch()
	return guarded, nil
}

type guardedConn struct {
	net.Conn
	longest time.Duration
	// awake is when the process last ran. It is wall time, which also counts a suspended machine.
	awake      atomic.Int64
	closed     <-chan struct{}
	markClosed func()
}

func (c *guardedConn) watch() {
	ticker := time.NewTicker(c.longest / 5)
	defer ticker.Stop()
	for {
		select {
		case <-c.closed:
			return
		case <-ticker.C:
			if now := time.Now().UnixNano(); !c.closeIfPaused() {
				c.awake.Store(now)
			}
		}
	}
}

func (c *guardedConn) closeIfPaused() bool {
	paused := time.Now().UnixNano()-c.awake.Load() > int64(c.longest)
	if paused {
		_ = c.Close()
	}
	return paused
}

func (c *guardedConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	if err != nil {
		_ = c.Close() // the client abandons a connection whose handshake fails, without closing it
	}
	return n, err
}

func (c *guardedConn) Write(data []byte) (int, error) {
	c.closeIfPaused()
	return c.Conn.Write(data)
}

func (c *guardedConn) Close() error {
	c.markClosed()
	return c.Conn.Close()
}
