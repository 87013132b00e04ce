//go:build unix

package relay

import (
	"bytes"
	"hash/fnv"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fermata-gate/fermata/internal/agent/hook/orphan"
)

// A slot is a place for one resident: a file that holds its process id, and a socket
// beside it. A relay locks the file while it uses the slot, so a resident has one call
// at a time and two never start at once.
//
// The number of slots bounds the residents, even if a host changes its environment
// at every call. Each key has a choice of two, for when the first is busy or taken.
const (
	slots   = 8
	choices = 2
)

// Call has a resident answer the command line args, as program would, and returns the exit
// status. If served is false, standard input is untouched and the caller should run program
// itself. A resident may then have been started for the next call.
func Call(program string, args []string) (status int, served bool) {
	if len(args) == 0 || args[0] != "hook" || os.Getenv("FERMATA_RESIDENT") == "off" {
		return 0, false
	}
	orphaned, programID := orphan.Watch(), fileID(program, true)
	folder, ok := privateFolder()
	if !ok || programID == "" {
		return 0, false
	}
	key, hash := processKey(programID), fnv.New32a()
	hash.Write([]byte(key))
	for i := range uint32(choices) {
		slot := folder + "/" + strconv.Itoa(int((hash.Sum32()>>16+i)%slots))
		lock, err := unix.Open(slot, unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
		if err != nil {
			break
		}
		defer unix.Close(lock)
		if unix.Flock(lock, unix.LOCK_EX|unix.LOCK_NB) != nil {
			continue
		}
		conn, err := socket()
		if err != nil {
			break
		}
		defer conn.Close()
		switch greet(conn, slot, key+strings.Join(args, "\x00")) {
		case accepted:
			return converse(conn, orphaned, slices.Contains(args, "--after")), true
		case refused:
			_ = unix.Flock(lock, unix.LOCK_UN) // its own relays must not wait for this call
		default: // there is none, or it has died or frozen
			startResident(program, programID, slot)
			return 0, false
		}
	}
	return 0, false
}

// privateFolder returns the folder of the slots, unless another user could reach into it. It is
// in Fermata's cache folder, which the gate and sandboxes keep agents out of, as they do not /tmp.
func privateFolder() (string, bool) {
	cache, err := os.UserCacheDir()
	folder := cache + "/fermata/residents"
	if err != nil || os.MkdirAll(folder, 0o700) != nil {
		return "", false
	}
	var stat unix.Stat_t
	err = unix.Lstat(folder, &stat)
	return folder, err == nil && int(stat.Uid) == os.Getuid() && stat.Mode&(unix.S_IFMT|0o077) == unix.S_IFDIR
}

func socket() (*os.File, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	unix.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), "resident"), nil
}

func address(slot string) *unix.SockaddrUnix { return &unix.SockaddrUnix{Name: slot + ".sock"} }

// setTimeout bounds each read and write. Unlike a deadline, it does not run out while
// the relay is suspended along with its host.
func setTimeout(conn *os.File, d time.Duration) {
	limit := unix.NsecToTimeval(int64(d))
	for _, option := range []int{unix.SO_RCVTIMEO, unix.SO_SNDTIMEO} {
		_ = unix.SetsockoptTimeval(int(conn.Fd()), unix.SOL_SOCKET, option, &limit) // it fails only once the other end has closed
	}
}

// greet returns the kind of the resident's reply, or zero if there is none.
func greet(conn *os.File, slot, text string) byte {
	setTimeout(conn, greetingTimeout)
	if unix.Connect(int(conn.Fd()), address(slot)) != nil || send(conn, greeting, []byte(text)...) != nil {
		return 0
	}
	kind, _, _ := receive(conn)
	return kind
}

// startResident puts a new resident in a slot that the caller has locked. The socket listens
// before the resident runs, so the next relay finds it however soon it comes. If anything
// fails, as with a path too long for a socket, calls are only slower.
func startResident(program, programID, slot string) {
	listener, err := socket()
	if err != nil {
		return
	}
	defer listener.Close()
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer null.Close()
	_ = os.Remove(address(slot).Name)
	if fd := int(listener.Fd()); unix.Bind(fd, address(slot)) != nil || unix.Listen(fd, 1) != nil {
		return
	}
	pid, err := syscall.ForkExec(program, []string{program, Command, slot, programID}, &syscall.ProcAttr{
		Env:   os.Environ(),
		Files: []uintptr{null.Fd(), null.Fd(), null.Fd(), listenerFD: listener.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err == nil {
		_ = os.WriteFile(slot, []byte(strconv.Itoa(pid)), 0o600) // without it, the resident leaves
	}
}

// converse carries an accepted call to its end. It prints nothing until the whole answer has come.
func converse(conn *os.File, orphaned func() bool, after bool) int {
	setTimeout(conn, silenceTimeout)
	fd := int(conn.Fd())
	// The resident takes the end of the relay's frames as the word to cancel, and still answers.
	cancel := func() { _ = unix.Shutdown(fd, unix.SHUT_WR) }
	tell := func(kind byte, data ...byte) {
		if send(conn, kind, data...) != nil {
			cancel()
		}
	}
	go func() {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
		<-signals
		cancel()
	}()

	var out, errOut bytes.Buffer
	buffer := make([]byte, 32<<10)
	watched := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}, {Fd: int32(unix.Stdin), Events: unix.POLLIN}}
	for {
		ready, err := unix.Poll(watched, int(silenceTimeout.Milliseconds()))
		switch {
		case err == unix.EINTR:
			continue
		case ready <= 0:
			return fail("stopped answering", after)
		case watched[0].Revents == 0:
			n, err := os.Stdin.Read(buffer)
			if err != nil {
				tell(inputEnd) // if the event was cut short, the hook cannot parse it
				watched = watched[:1]
			} else if send(conn, input, buffer[:n]...) != nil {
				cancel()
				watched = watched[:1]
			}
			continue
		}
		switch kind, data, err := receive(conn); {
		case err != nil:
			return fail("ended without an answer", after)
		case kind == askHost && orphaned():
			tell(hostGone)
		case kind == askHost:
			tell(hostHere)
		case kind == stderr:
			errOut.Write(data)
		case kind == stdout:
			out.Write(data)
		case kind == exit:
			_, _ = errOut.WriteTo(os.Stderr)
			if _, err := out.WriteTo(os.Stdout); err != nil {
				return fail("answered, but the answer could not be passed on", after)
			}
			return int(data[0])
		}
	}
}

// ExitBlock is the exit status that hosts take for a block.
const ExitBlock = 2

// fail says what became of the resident, and returns the exit status.
func fail(what string, after bool) int {
	if after { // the call has run, and a block would say otherwise
		_, _ = os.Stderr.WriteString("fermata: the resident process " + what + "\n")
		return 1
	}
	_, _ = os.Stderr.WriteString("Not run: Fermata's resident process " + what + ". Try the same call again.\n")
	return ExitBlock
}
