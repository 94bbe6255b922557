package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"time"
)

// process is a worker or the relay, with an embedded server on loopback.
type process struct {
	command   *exec.Cmd
	url, data string
	// startup is how long it took to say that it was ready.
	startup time.Duration
}

// start runs argv with the worker's flags for addresses and data. An empty data gets a new folder.
func (b *bench) start(ctx context.Context, argv []string, sync, data string) (_ *process, err error) {
	if data == "" {
		if data, err = b.newFolder(); err != nil {
			return nil, err
		}
	}
	broker, err1 := freeAddress()
	web, err2 := freeAddress()
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	p := &process{url: "nats://" + broker, data: data}
	p.command = exec.CommandContext(ctx, argv[0], append(argv[1:], "--listen", broker, "--http", web, "--data", data, "--sync", sync)...)
	started := time.Now()
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	direct := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	for ; time.Since(started) < time.Minute && ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
		if reply, err := direct.Get("http://" + web + "/readyz"); err == nil {
			_ = reply.Body.Close()
			if reply.StatusCode == http.StatusOK {
				p.startup = time.Since(started)
				return p, nil
			}
		}
	}
	p.kill()
	return nil, fmt.Errorf("%s did not get ready", argv[0])
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func (p *process) kill() {
	_ = p.command.Process.Kill()
	_ = p.command.Wait()
}

var storageWrites = regexp.MustCompile(`\bwrite_bytes: (\d+)`)

// writtenBytes is what the process has given the disk to write. It is zero where there is no /proc.
func (p *process) writtenBytes() (bytes int) {
	counts, _ := os.ReadFile(fmt.Sprint("/proc/", p.command.Process.Pid, "/io"))
	if found := storageWrites.FindSubmatch(counts); found != nil {
		bytes, _ = strconv.Atoi(string(found[1]))
	}
	return bytes
}

var peakResident = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// footprint reads the peak resident memory and the open descriptors. Both are zero where there is no /proc.
func (p *process) footprint() (mebibytes, descriptors int) {
	folder := fmt.Sprint("/proc/", p.command.Process.Pid)
	status, _ := os.ReadFile(folder + "/status")
	if found := peakResident.FindSubmatch(status); found != nil {
		kibibytes, _ := strconv.Atoi(string(found[1]))
		mebibytes = kibibytes >> 10
	}
	open, _ := os.ReadDir(folder + "/fd")
	return mebibytes, len(open)
}
