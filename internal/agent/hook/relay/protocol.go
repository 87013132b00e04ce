//go:build unix

// Package relay spares a hook the cost of starting fermata. The relay is a tiny
// program, fermata-hook. It hands each call to a resident: a fermata process that
// an earlier relay started, and that is already warm and connected to the gate.
//
// The two exchange frames over a Unix socket, in two phases:
//
//	relay                   resident
//	greeting            →
//	                    ←   accepted, or refused
//	---------------------------------------------
//	input …, inputEnd   →
//	                    ←   heartbeat, every second
//	                    ←   askHost
//	hostHere, hostGone  →
//	                    ←   stderr, stdout, exit
//
// Above the line nothing has been read or done, so after any trouble the relay can
// become a plain "fermata hook". Below it the call may have reached the gate, so
// trouble blocks the call. The resident gets bytes and never the host's pipes: a
// host waits for those to close, and runs the call if that takes too long.
//
// Every tool call pays for this package's imports, so keep them few.
package relay

import (
	"encoding/binary"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// version is part of the key. Change it with the frames, since one of the two
// programs may be upgraded without the other.
const version = "1"

// A frame is one of these kinds, a length of four bytes, and that much data.
const (
	greeting byte = iota + 1 // the key, and then the arguments with zero bytes between them
	accepted
	refused
	input
	inputEnd
	heartbeat
	askHost
	hostHere
	hostGone
	stderr
	stdout
	exit // the status, in one byte
)

const (
	greetingTimeout   = 500 * time.Millisecond
	heartbeatInterval = time.Second
	// silenceTimeout is how long a relay waits for any frame before it blocks the call.
	silenceTimeout = 5 * heartbeatInterval
)

// Command is the first argument of a fermata that a relay starts as a resident. The others
// are the path of its slot and the identity of its program. It inherits a listening socket.
const (
	Command    = "resident"
	listenerFD = 3
)

func frame(kind byte, data ...byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{kind}, uint32(len(data))), data...)
}

func send(w io.Writer, kind byte, data ...byte) error {
	_, err := w.Write(frame(kind, data...))
	return err
}

func receive(r io.Reader) (kind byte, data []byte, err error) {
	var header [5]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	data = make([]byte, binary.BigEndian.Uint32(header[1:]))
	_, err = io.ReadFull(r, data)
	return header[0], data, err
}

// processKey describes what this process would hand down to a new fermata, given that
// program's identity. A resident serves only relays whose key is the same as its own,
// so that it acts as such a process would.
func processKey(programID string) string {
	folder, _ := syscall.Getwd()
	groups, _ := os.Getgroups()
	umask := syscall.Umask(0o077)
	syscall.Umask(umask)
	// On Linux, a container or a sandbox may share the home folder and see other files or another network.
	mounts, _ := os.Readlink("/proc/self/ns/mnt")
	network, _ := os.Readlink("/proc/self/ns/net")

	parts := []string{version, programID, folder, fileID(".", false), mounts, network}
	for _, n := range append(groups, os.Getuid(), os.Getgid(), umask) {
		parts = append(parts, strconv.Itoa(n))
	}
	environment := os.Environ()
	slices.Sort(environment)
	// The two zero bytes at the end, which no variable can hold, keep one key from being the start of another.
	return strings.Join(append(parts, environment...), "\x00") + "\x00\x00"
}

// fileID tells a file from another that later has its path and, with contents, from itself once rewritten.
func fileID(path string, contents bool) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	stat := info.Sys().(*syscall.Stat_t)
	id := strconv.Itoa(int(stat.Dev)) + ":" + strconv.FormatUint(stat.Ino, 10)
	if contents {
		id += ":" + strconv.FormatInt(info.Size(), 10) + ":" + strconv.FormatInt(info.ModTime().UnixNano(), 10)
	}
	return id
}
