//go:build unix

package pipeline_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/taskbrief/taskbrief/internal/testbed"
)

// The test binary also runs itself as a server, so that one can really be killed, or go silent.
const serverVariable = "PIPELINE_TEST_SERVER"

func init() {
	if settings := os.Getenv(serverVariable); settings != "" {
		runServer(settings)
	}
	faults = append(faults,
		fault{"the servers are killed outright", 1, (*fleet).killServers},
		fault{"the stream's leader is killed outright", 3, func(f *fleet) { f.strikeLeader(syscall.SIGKILL) }},
		fault{"the stream's leader goes silent, and comes back", 3, func(f *fleet) { f.strikeLeader(syscall.SIGSTOP) }},
		fault{"a silent link delivers answers after the duplicate window", 1, (*fleet).delayAnswers},
	)
}

type serverSettings struct {
	Name, Dir, Cluster, Routes string
	Port, ClusterPort          int
}

// runServer serves until it is killed, or its parent is gone.
func runServer(encoded string) {
	var s serverSettings
	check(json.Unmarshal([]byte(encoded), &s))
	options := &server.Options{ServerName: s.Name, Host: "127.0.0.1", Port: s.Port, NoSigs: true, NoLog: true, JetStream: true, StoreDir: s.Dir}
	if s.Cluster != "" {
		options.Cluster, options.Routes = server.ClusterOpts{Name: s.Cluster, Host: "127.0.0.1", Port: s.ClusterPort}, server.RoutesFromStr(s.Routes)
	}
	must(server.NewServer(options)).Start()
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(1)
}

// moveOut runs a server in a process of its own. moveBack kills that, and starts the server in this process again.
func (f *fleet) moveOut(n int) (process *os.Process, moveBack func()) {
	f.stopServer(n)
	options := f.options[n]
	var routes []string
	for _, route := range options.Routes {
		routes = append(routes, route.String())
	}
	command := exec.Command(must(os.Executable()))
	command.Env = append(os.Environ(), serverVariable+"="+string(bodyOf(serverSettings{
		Name: options.ServerName, Dir: options.StoreDir, Cluster: options.Cluster.Name, Routes: strings.Join(routes, ","), Port: options.Port, ClusterPort: options.Cluster.Port,
	})))
	must(command.StdinPipe()) // open for as long as this process lives
	check(command.Start())
	kill := sync.OnceFunc(func() {
		_ = command.Process.Kill() // the fault may have done so
		_ = command.Wait()
	})
	f.t.Cleanup(kill)
	return command.Process, func() {
		kill()
		f.startServer(n)
	}
}

func (f *fleet) killServers() {
	var (
		processes []*os.Process
		restarts  []func()
	)
	for n := range f.servers {
		process, moveBack := f.moveOut(n)
		processes, restarts = append(processes, process), append(restarts, moveBack)
	}
	f.awaitAnswers()
	f.awaitReady()
	f.during(func() {
		for _, process := range processes {
			check(process.Kill())
		}
		for _, restart := range restarts {
			restart()
		}
	})
}

// strikeLeader stops the leader without a word to the other servers, or to the worker that is connected to it.
func (f *fleet) strikeLeader(signal syscall.Signal) {
	if signal == syscall.SIGSTOP && *longRun == 0 {
		f.t.Skip("clients take half a minute to give up on a silent server, so only the long run has this fault")
	}
	n, victim := f.random.IntN(len(f.servers)), f.anyWorker()
	name := f.options[n].ServerName
	process, moveBack := f.moveOut(n)
	f.eventually(func() error {
		if cluster := f.stream().CachedInfo().Cluster; cluster.Leader == name {
			return nil
		}
		ctx, cancel := context.WithTimeout(f.t.Context(), f.settings.ackWait)
		defer cancel()
		_, err := f.js.Conn().RequestWithContext(ctx, "$JS.API.STREAM.LEADER.STEPDOWN.TASKS", bodyOf(object{"placement": object{"preferred": name}}))
		return errors.Join(err, fmt.Errorf("%s is not the leader", name))
	})
	defer f.reconnect(victim, fmt.Sprint("127.0.0.1:", f.options[n].Port))()
	f.during(func() { check(process.Signal(signal)) })
	f.awaitAnswers() // with two servers of three
	if signal == syscall.SIGSTOP {
		f.awaitForgottenIDs()
		f.during(func() { check(process.Signal(syscall.SIGCONT)) }) // it wakes with all that it was sent
		f.awaitAnswers()
	}
	moveBack()
}

// reconnect starts a worker again with one address. It learns of a cluster's other servers from there.
func (f *fleet) reconnect(worker *process, address string) (undo func()) {
	restart := func(url string) {
		worker.stop()
		worker.URL = url
		worker.start()
		f.eventually(worker.ready)
	}
	restart("nats://" + address)
	return func() { restart(f.url) }
}

func (f *fleet) delayAnswers() {
	l := newLink(fmt.Sprint("127.0.0.1:", f.options[0].Port))
	defer l.close()
	defer f.reconnect(f.anyWorker(), l.listener.Addr().String())()
	for !l.isSilent() {
		f.sendBurst()()
	}
	f.awaitAnswers() // by the others
	f.awaitForgottenIDs()
	late := must(f.js.Conn().SubscribeSync("task.ready.*"))
	check(f.js.Conn().Flush())
	l.resume()
	must(late.NextMsg(testbed.Patience)) // a plain subscriber sees what the stream must refuse
	check(late.Unsubscribe())
}

// link is a proxy that goes silent, in both directions, when the first ready event is on its way.
type link struct {
	listener net.Listener
	silent   context.Context
	silence  func()
	resumed  context.Context
	resume   func()
	copying  sync.WaitGroup
}

func newLink(address string) *link {
	l := &link{listener: must(net.Listen("tcp", "127.0.0.1:0"))}
	l.silent, l.silence = context.WithCancel(context.Background())
	l.resumed, l.resume = context.WithCancel(context.Background())
	l.copying.Go(func() {
		for near, err := l.listener.Accept(); err == nil; near, err = l.listener.Accept() {
			far := must(net.Dial("tcp", address))
			l.copying.Go(func() { l.copy(far, near) })
			l.copying.Go(func() { l.copy(near, far) })
		}
	})
	return l
}

func (l *link) isSilent() bool { return l.silent.Err() != nil }

// copy closes only the sending half, so that the server reads all that was held back.
func (l *link) copy(to, from net.Conn) {
	defer from.Close()
	defer func() { _ = to.(*net.TCPConn).CloseWrite() }()
	for buffer := make([]byte, 1<<20); ; {
		n, err := from.Read(buffer)
		if bytes.Contains(buffer[:n], []byte("HPUB task.ready.")) {
			l.silence()
		}
		if l.isSilent() {
			<-l.resumed.Done()
		}
		if _, _ = to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (l *link) close() {
	l.resume()
	check(l.listener.Close())
	l.copying.Wait()
}
