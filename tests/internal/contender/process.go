package contender

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

const stopPatience = 20 * time.Second

// process is a child, with whatever it starts, and pipes to its standard input and output.
type process struct {
	in, out *os.File
	pid     int
	log     string
	cancel  context.CancelFunc
	ended   chan struct{}
}

// start runs a program until Stop is called or ctx ends. Its standard error goes to the file log.
func start(ctx context.Context, log string, env []string, argv ...string) (*process, error) {
	ctx, cancel := context.WithCancel(ctx)
	p := &process{log: log, cancel: cancel, ended: make(chan struct{})}
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Env, command.SysProcAttr, command.WaitDelay = append(os.Environ(), env...), childAttributes(), stopPatience
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGTERM) }
	stderr, logErr := os.Create(log)
	stdin, in, inErr := os.Pipe()
	out, stdout, outErr := os.Pipe()
	defer stderr.Close()
	defer stdin.Close()
	defer stdout.Close()
	command.Stdin, command.Stdout, command.Stderr, p.in, p.out = stdin, stdout, stderr, in, out
	started := make(chan error)
	go func() {
		defer close(p.ended)
		// The kernel kills the child when the thread that started it ends, so keep that thread.
		runtime.LockOSThread()
		err := errors.Join(logErr, inErr, outErr)
		if err == nil {
			err = command.Start()
		}
		if started <- err; err == nil {
			_ = command.Wait() // an early end shows as a failed request
			_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
		}
	}()
	if err := <-started; err != nil {
		p.Stop()
		return nil, err
	}
	p.pid = command.Process.Pid
	return p, nil
}

func (p *process) Stop() {
	_ = p.in.Close() // a child that waits for a request sees no signal
	p.cancel()
	<-p.ended
	_ = p.out.Close()
}

func (p *process) PIDs() (pids []int) {
	all, _ := procfs.AllProcs() // without /proc, no memory is reported
	for _, proc := range all {
		if stat, err := proc.Stat(); err == nil && stat.PGRP == p.pid {
			pids = append(pids, proc.PID)
		}
	}
	return pids
}

func (p *process) failure(err error) error { return fmt.Errorf("%w; see %s", err, p.log) }

// call writes one line of JSON to the child and reads one back. If ctx ends first, so does the child.
func (p *process) call(ctx context.Context, request, reply any) error {
	defer context.AfterFunc(ctx, p.cancel)()
	err := json.NewEncoder(p.in).Encode(request)
	if err == nil {
		decoder := json.NewDecoder(p.out)
		decoder.UseNumber()
		err = decoder.Decode(reply)
	}
	if err != nil {
		return p.failure(errors.Join(ctx.Err(), fmt.Errorf("the process gave no answer: %w", err)))
	}
	return nil
}

// Memory is resident bytes: those that processes allocated, and those of files
// that they mapped, which the kernel can take back.
type Memory struct{ Anonymous, Mapped int64 }

const samplePeriod = 50 * time.Millisecond

// WatchMemory samples an engine's memory. The function that it returns stops that and gives the peaks.
func WatchMemory(c Contender) func() Memory {
	pids, stop, result := c.PIDs(), make(chan struct{}), make(chan Memory)
	go func() {
		var peak Memory
		for watching := true; watching; {
			select {
			case <-stop:
				watching = false
			case <-time.After(samplePeriod):
			}
			now := resident(pids)
			peak = Memory{max(peak.Anonymous, now.Anonymous), max(peak.Mapped, now.Mapped)}
		}
		result <- peak
	}()
	return func() Memory {
		close(stop)
		return <-result
	}
}

func resident(pids []int) (total Memory) {
	for _, pid := range pids {
		if status, err := statusOf(pid); err == nil {
			total.Anonymous += int64(status.RssAnon)
			total.Mapped += int64(status.RssFile + status.RssShmem)
		}
	}
	return total
}

func statusOf(pid int) (procfs.ProcStatus, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStatus{}, err
	}
	return proc.NewStatus()
}
