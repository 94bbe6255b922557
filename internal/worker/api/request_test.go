package api

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"golang.org/x/sync/semaphore"
)

// stall sends the start of a request, once the API has begun to read its body.
func (b *bed) stall(framing, start string) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(b.url, "http://"))
	if err != nil {
		b.t.Fatal(err)
	}
	b.t.Cleanup(func() { _ = conn.Close() })
	fmt.Fprintf(conn, "POST %sknowledge HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nExpect: 100-continue\r\n%s\r\n\r\n", at, framing)
	if line, err := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(line, " 100 ") {
		b.t.Fatalf("got %q, %v", line, err)
	}
	fmt.Fprint(conn, start)
}

func TestSlowRequestsKeepNoOtherOut(t *testing.T) {
	b := newBed(t, Config{})
	large := strings.Repeat(" ", maxBodyBytes-len(note)) + note
	announced := fmt.Sprint("Content-Length: ", maxBodyBytes)
	for range 16 {
		b.stall("Transfer-Encoding: chunked", "1\r\n{\r\n")
		b.stall(announced, "{")
	}
	b.post(at+"knowledge", large).is(202)

	for range memoryBytes / maxBodyBytes {
		b.stall(announced, large[1:])
	}
	b.post(at+"knowledge", note).is(202)
}

func TestBodiesShareTheirMemory(t *testing.T) {
	memory := semaphore.NewWeighted(100)
	write := func(size int) (*meteredBody, error) {
		body := &meteredBody{memory: memory}
		_, err := body.Write(make([]byte, size))
		return body, err
	}
	first, err := write(smallBodyBytes + 100)
	_, small := write(smallBodyBytes)
	_, larger := write(smallBodyBytes + 1)
	first.release()
	_, later := write(smallBodyBytes + 100)
	if errors.Join(err, small, later) != nil || !errors.Is(larger, errBusy) {
		t.Errorf("got %v, %v, %v and %v, want only the third refused", err, small, larger, later)
	}
}
