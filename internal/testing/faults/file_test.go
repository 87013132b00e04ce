package faults

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server"
	"github.com/fermata-gate/fermata/internal/server/store"
	"github.com/fermata-gate/fermata/internal/testing/gatetest"
)

// What a [store.Fault] sees for SQLite's own file operations.
const fileWrite, fileSync = "a write to a file", "a sync of a file"

// SQLite reaches its files through tables of functions. In its Go translation, each entry is a func value kept as a uintptr.
type (
	openFunc  = func(tls *libc.TLS, vfs, path, file uintptr, flags int32, outFlags uintptr) int32
	writeFunc = func(tls *libc.TLS, file, data uintptr, n int32, offset int64) int32
	syncFunc  = func(tls *libc.TLS, file uintptr, flags int32) int32
)

func cast[To, From any](v From) To { return *(*To)(unsafe.Pointer(&v)) }

var (
	plainOpen openFunc
	// faultyFolders has a [store.Fault] for a folder, and faultyFiles a faultyFile for an open file in one.
	faultyFolders, faultyFiles sync.Map
)

type faultyFile struct {
	fault store.Fault
	plain *sqlite3.Tsqlite3_io_methods
	// methods is what SQLite now calls, and must stay alive.
	methods sqlite3.Tsqlite3_io_methods
}

// interceptFiles must run before any database is opened.
func interceptFiles() {
	tls := libc.NewTLS()
	defer tls.Close()
	vfs := cast[*sqlite3.Tsqlite3_vfs](sqlite3.Xsqlite3_vfs_find(tls, 0))
	plainOpen, vfs.FxOpen = cast[openFunc](vfs.FxOpen), cast[uintptr](openFile)
}

func openFile(tls *libc.TLS, vfs, path, file uintptr, flags int32, outFlags uintptr) int32 {
	code := plainOpen(tls, vfs, path, file, flags, outFlags)
	for folder, fault := range faultyFolders.Range {
		if code == sqlite3.SQLITE_OK && strings.Contains(libc.GoString(path), folder.(string)) {
			open := cast[*sqlite3.Tsqlite3_file](file)
			f := &faultyFile{fault: fault.(store.Fault), plain: cast[*sqlite3.Tsqlite3_io_methods](open.FpMethods)}
			f.methods = *f.plain
			f.methods.FxWrite, f.methods.FxSync = cast[uintptr](writeFile), cast[uintptr](syncFile)
			faultyFiles.Store(file, f)
			open.FpMethods = cast[uintptr](&f.methods)
		}
	}
	return code
}

func onFile(file uintptr, operation string, failure int32, do func(*sqlite3.Tsqlite3_io_methods) int32) int32 {
	found, _ := faultyFiles.Load(file)
	f := found.(*faultyFile)
	if f.fault(operation, false) != nil {
		return failure
	} else if code := do(f.plain); code != sqlite3.SQLITE_OK || f.fault(operation, true) == nil {
		return code
	}
	return failure
}

func writeFile(tls *libc.TLS, file, data uintptr, n int32, offset int64) int32 {
	return onFile(file, fileWrite, sqlite3.SQLITE_IOERR_WRITE, func(m *sqlite3.Tsqlite3_io_methods) int32 {
		return cast[writeFunc](m.FxWrite)(tls, file, data, n, offset)
	})
}

func syncFile(tls *libc.TLS, file uintptr, flags int32) int32 {
	return onFile(file, fileSync, sqlite3.SQLITE_IOERR_FSYNC, func(m *sqlite3.Tsqlite3_io_methods) int32 {
		return cast[syncFunc](m.FxSync)(tls, file, flags)
	})
}

func TestEachWriteAndSyncOfAFileMayFail(t *testing.T) {
	t.Parallel()
	s, dir := &saboteur{files: true}, t.TempDir()
	faultyFolders.Store(dir, store.Fault(s.fault))
	failEachStatement(t, func(o *server.Options) { o.DataDir = dir }, s, 0)
}

func TestOnlyAnAllowedReadIsAnsweredBeforeTheDiskHasIt(t *testing.T) {
	t.Parallel()
	s, dir := &saboteur{files: true}, t.TempDir()
	faultyFolders.Store(dir, store.Fault(s.fault))
	g := gatetest.New(t, forbidding, func(o *server.Options) { o.DataDir = dir })
	bot := once(g.URL, g.AddAgent("bot"))
	synced := func(tool string) bool {
		seen, _ := s.during(failure{}, func() {
			must(bot.Propose(t.Context(), approval.Call{Action: approval.Action{ToolName: tool}, Parameters: []byte("{}")}))
		})
		return slices.Contains(seen, point{fileSync, 1})
	}
	for _, tool := range []string{"create_note", "delete_orders", "forbidden"} {
		if !synced(tool) {
			t.Errorf("%s was answered with no sync", tool)
		}
	}
	// A worker's commit may fall into any one of these.
	if synced("list_orders") && synced("list_users") && synced("list_plans") {
		t.Error("reads wait for the disk")
	}
}
