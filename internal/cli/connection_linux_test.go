package cli

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/pflag"

	"github.com/taskbrief/taskbrief/internal/private"
)

// serveAs answers one client as a NATS server of a user would, and then gives the first line that it heard.
func serveAs(t *testing.T, user int) (url string, heard <-chan string) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	lines := make(chan string, 1)
	go func() {
		conn := must(listener.Accept())
		defer conn.Close()
		_ = must(conn.(*net.TCPConn).SyscallConn()).Control(func(fd uintptr) { must(0, syscall.Fchown(int(fd), user, -1)) })
		must(io.WriteString(conn, "INFO {\"max_payload\":1024}\r\nPONG\r\n"))
		line, _ := bufio.NewReader(conn).ReadString('\n')
		lines <- line
	}()
	return "nats://" + listener.Addr().String(), lines
}

func TestAnotherPersonsServerMustBeNamed(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can act as another user")
	}
	const service, person = 105, 1234
	for _, c := range []struct {
		user   int
		flag   string
		isUsed bool
	}{{0, "", true}, {service, "", true}, {person, "", false}, {person, "nats", true}, {person, "token", true}} {
		url, heard := serveAs(t, c.user)
		var connection Connection
		flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
		connection.AddFlags(flags, url)
		_ = flags.Set(c.flag, url)
		conn, err := connection.Connect("test")
		conn.Close()
		isRefused := errors.Is(err, private.ErrOtherServer) && strings.Contains(err.Error(), "TASKBRIEF_NATS")
		if line := <-heard; strings.HasPrefix(line, "CONNECT") != c.isUsed || isRefused == c.isUsed {
			t.Errorf("%+v: the server heard %q, and the client got %v", c, line, err)
		}
	}
}
