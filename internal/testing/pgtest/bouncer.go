package pgtest

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/internal/testing/testenv"
)

const pgbouncer = "/usr/sbin/pgbouncer"

// Bouncer starts PgBouncer in session mode, with its default settings, in front
// of the database at address. It returns the address that leads through it.
func Bouncer(t testing.TB, address string) string {
	t.Helper()
	if _, err := os.Stat(pgbouncer); err != nil {
		testenv.Missing(t, "PgBouncer is not installed; run .ci/install.d/database-clients")
	}
	through, stop, err := StartBouncer(address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	return through
}

// StartBouncer is [Bouncer] for a program that is no test.
func StartBouncer(address string) (through string, stop func(), err error) {
	u, err := url.Parse(address)
	if err != nil {
		return "", nil, err
	}
	c := &Cluster{}
	if c.port, err = freePort(); err != nil {
		return "", nil, err
	}
	if c.dir, err = privateDir(); err != nil {
		return "", nil, err
	}
	secret, _ := u.User.Password()
	for name, text := range map[string]string{
		"users": fmt.Sprintf("%q %q\n", u.User.Username(), secret),
		"pgbouncer.ini": fmt.Sprintf("[databases]\n* = host=%s port=%s\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\n"+
			"unix_socket_dir =\nauth_type = plain\nauth_file = users\n", u.Hostname(), u.Port(), c.port),
	} {
		if err := os.WriteFile(filepath.Join(c.dir, name), []byte(text), 0o644); err != nil {
			return "", nil, err
		}
	}
	cmd := c.command(pgbouncer, "--quiet", "pgbouncer.ini")
	if err := cmd.Start(); err != nil {
		return "", nil, err
	}
	stop = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // it was killed
		_ = os.RemoveAll(c.dir)
	}
	u.Host = fmt.Sprintf("127.0.0.1:%d", c.port)
	for end := time.Now().Add(time.Minute); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		var conn net.Conn
		if conn, err = net.Dial("tcp", u.Host); err == nil {
			return u.String(), stop, conn.Close()
		}
	}
	stop()
	return "", nil, fmt.Errorf("PgBouncer did not start: %w", err)
}
