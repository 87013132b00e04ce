package pgtest

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/fermata-gate/fermata/internal/testing/testenv"
)

// A Cluster is one running PostgreSQL server.
type Cluster struct {
	dir  string
	port int
	// The watchdog stops the server and removes dir once leash closes, which
	// the system sees to however the test binary ends.
	watchdog *exec.Cmd
	leash    io.Closer
}

// Pair starts a primary and its synchronous standby for one test. The URL
// names both, the standby first, so a client has to look for the primary.
func Pair(t testing.TB) (primary, standby *Cluster, url string) {
	t.Helper()
	require(t)
	own := func(create func(*Cluster) error) *Cluster {
		c, err := start(create)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(c.stop)
		return c
	}
	primary = own(initdb)
	standby = own(func(c *Cluster) error {
		return c.run("pg_basebackup", "-D", "data", "-d", primary.URL(), "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	})
	Exec(t, primary.URL(), `ALTER SYSTEM SET synchronous_standby_names = '*'`)
	Exec(t, primary.URL(), `SELECT pg_reload_conf()`)
	Await(t, primary.URL(), `EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync')`)
	return primary, standby, address("postgres", standby, primary)
}

// URL returns the address of the cluster's first database.
func (c *Cluster) URL() string { return address("postgres", c) }

// Crash ends the server's processes at once, with no checkpoint and no wait for a standby.
func (c *Cluster) Crash() error { return c.run("pg_ctl", "stop", "-D", "data", "-m", "immediate") }

// Promote makes a standby the primary.
func (c *Cluster) Promote() error { return c.run("pg_ctl", "promote", "-D", "data") }

// programs is the folder of the server's programs, which Debian keeps off the PATH.
var programs = sync.OnceValue(func() string {
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1])
	}
	path, err := exec.LookPath("initdb")
	if err == nil {
		path, err = filepath.EvalSymlinks(path) // the others may have no links beside it
	}
	if err != nil {
		return ""
	}
	return filepath.Dir(path)
})

// Program returns the path of one of PostgreSQL's programs, such as psql.
func Program(t testing.TB, name string) string {
	t.Helper()
	require(t)
	return filepath.Join(programs(), name)
}

func require(t testing.TB) {
	t.Helper()
	if programs() == "" || runtime.GOOS == "windows" {
		testenv.Missing(t, "PostgreSQL's initdb is not installed; run .ci/install.d/postgresql")
	}
}

func initdb(c *Cluster) error {
	if err := os.WriteFile(filepath.Join(c.dir, "password"), []byte(password()), 0o644); err != nil {
		return err
	}
	return c.run("initdb", "-D", "data", "-U", "fermata", "--auth=password", "--pwfile=password", "--no-locale", "-E", "UTF8", "--no-sync")
}

// start makes a cluster's files with create, and starts its server.
func start(create func(*Cluster) error) (*Cluster, error) {
	dir, err := privateDir()
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir}
	// The loop covers a binary that dies while the server is still starting.
	c.watchdog = c.command("/bin/sh", "-c", `read -r _
		for try in 1 2 3; do "$0" stop -D data -m immediate && break; sleep 0.2; done
		rm -rf "$1"`, filepath.Join(programs(), "pg_ctl"), dir)
	if c.leash, err = c.watchdog.StdinPipe(); err == nil {
		err = c.watchdog.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	if err = create(c); err == nil {
		if err = c.serve(); err != nil {
			err = c.serve() // something else may have taken the port meanwhile
		}
	}
	if err != nil {
		log, _ := os.ReadFile(filepath.Join(dir, "log"))
		c.stop()
		return nil, fmt.Errorf("%w%s", err, log)
	}
	return c, nil
}

func freePort() (int, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return free.Addr().(*net.TCPAddr).Port, free.Close()
}

func (c *Cluster) serve() (err error) {
	if c.port, err = freePort(); err != nil {
		return err
	}
	// Tests crash processes and never the machine, so nothing needs to reach the disk.
	return c.run("pg_ctl", "start", "-D", "data", "-l", "log", "-t", "120", "-o", fmt.Sprintf(
		"-p %d -h 127.0.0.1 -k '' -c fsync=off -c full_page_writes=off -c max_connections=300 -c shared_buffers=32MB", c.port))
}

func (c *Cluster) stop() {
	c.leash.Close()
	_ = c.watchdog.Wait() // it has nothing to report
}

func (c *Cluster) run(program string, args ...string) error {
	if out, err := c.command(filepath.Join(programs(), program), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return nil
}

func (c *Cluster) command(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	// The developer's own PG variables must not point these programs elsewhere.
	cmd.Dir, cmd.Env = c.dir, []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C"}
	cmd.SysProcAttr = unprivileged()
	return cmd
}
