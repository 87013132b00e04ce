//go:build unix

package relay

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A resident leaves at any of these limits, and the next relay starts another.
const (
	maxIdle = 5 * time.Minute
	// maxAge renews what Go reads once in a process: the time zone and the trusted certificates.
	maxAge    = time.Hour
	maxMemory = 64 << 20
	// maxGoroutines catches look-ups that were left behind, as on a dead network mount.
	maxGoroutines = 32
)

// An Invocation is what a relay hands to a resident, in place of a process's own arguments and streams.
type Invocation struct {
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Orphaned asks the relay whether its host has gone, and waits for the reply.
	Orphaned func() bool
}

// A Handler answers one invocation with an exit status. Its context ends if the relay gets a signal
// or dies. If it may have left work running, it reports that the process is not reusable.
type Handler func(context.Context, Invocation) (status int, reusable bool)

var errInterrupted = errors.New("the hook was interrupted")

// Reside makes this process a resident, until it is time to leave. It must not have changed its
// environment, or no relay would match. Its args are those after [Command].
func Reside(args []string, handle Handler) error {
	if len(args) != 2 {
		return errors.New("only fermata-hook starts a resident")
	}
	slot, key := args[0], processKey(args[1])
	if err := errors.Join(unix.SetNonblock(listenerFD, true), closeInherited()); err != nil {
		return err
	}
	// These times are the wall clock's, which also counts while the machine sleeps.
	started := time.Now().Round(0)
	for used := started; ; {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: listenerFD, Events: unix.POLLIN}}, 1000)
		if time.Since(used) > maxIdle || time.Since(started) > maxAge || ready == 0 && !holds(slot) {
			return nil
		}
		fd, _, err := unix.Accept(listenerFD)
		if errors.Is(err, unix.EAGAIN) {
			continue
		} else if err = errors.Join(err, unix.SetNonblock(fd, true)); err != nil {
			return err
		}
		unix.CloseOnExec(fd)
		conn := os.NewFile(uintptr(fd), "relay")
		if args, ok := admit(conn, key); ok {
			if !serve(conn, args, handle) || overgrown() {
				return nil
			}
			used = time.Now().Round(0)
		}
		conn.Close()
	}
}

// closeInherited closes what the host left open in the relay, since it may wait for that too.
// Unlike this process's own descriptors, those are not marked to close on exec.
func closeInherited() error {
	unix.CloseOnExec(listenerFD)
	open, err := os.ReadDir("/dev/fd")
	for _, entry := range open {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && fd > listenerFD && flags&unix.FD_CLOEXEC == 0 {
			unix.Close(fd)
		}
	}
	return err
}

// holds reports whether the slot is still this process's. It may have been deleted, or given to another.
func holds(slot string) bool {
	pid, _ := os.ReadFile(slot)
	return string(pid) == strconv.Itoa(os.Getpid())
}

func overgrown() bool {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return memory.Sys > maxMemory || runtime.NumGoroutine() > maxGoroutines
}

// admit answers a greeting, and returns its arguments if it has this key.
func admit(conn *os.File, key string) ([]string, bool) {
	_ = conn.SetReadDeadline(time.Now().Add(greetingTimeout))
	kind, data, err := receive(conn)
	if err != nil || kind != greeting {
		return nil, false
	}
	line, ok := strings.CutPrefix(string(data), key)
	args := strings.Split(line, "\x00")
	if !ok || args[0] != "hook" {
		_ = send(conn, refused)
		return nil, false
	}
	return args, conn.SetReadDeadline(time.Time{}) == nil && send(conn, accepted) == nil
}

// serve answers an accepted call, and reports whether the process can take another. It ignores
// failed writes: the relay has gone then, and the next read says so.
func serve(conn *os.File, args []string, handle Handler) bool {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	stdin, feed := io.Pipe()
	defer stdin.Close()
	replies := make(chan byte, 1)
	go func() {
		for {
			switch kind, data, err := receive(conn); {
			case err != nil:
				cancel(errInterrupted)
				feed.CloseWithError(errInterrupted)
				return
			case kind == input:
				_, _ = feed.Write(data) // the hook may have stopped reading
			case kind == inputEnd:
				feed.Close()
			default:
				replies <- kind
			}
		}
	}()
	answered := make(chan struct{}) // a cancelled call still needs time to answer
	defer close(answered)
	go func() {
		for tick := time.Tick(heartbeatInterval); ; {
			select {
			case <-answered:
				return
			case <-tick:
				_ = send(conn, heartbeat)
			}
		}
	}()
	var asking sync.Mutex // so that each reply is newer than its question
	orphaned := func() bool {
		asking.Lock()
		defer asking.Unlock()
		_ = send(conn, askHost)
		select {
		case reply := <-replies:
			return reply != hostHere
		case <-ctx.Done():
			return true
		}
	}

	var out, errOut bytes.Buffer
	status, reusable := handle(ctx, Invocation{Args: args, Stdin: stdin, Stdout: &out, Stderr: &errOut, Orphaned: orphaned})
	reusable = reusable && ctx.Err() == nil
	_, _ = conn.Write(slices.Concat(frame(stderr, errOut.Bytes()...), frame(stdout, out.Bytes()...), frame(exit, byte(status))))
	return reusable
}
