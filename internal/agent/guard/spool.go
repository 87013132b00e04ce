package guard

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/home"
)

// An entry is something that the gate has yet to hear: a call that ran without
// it, or a result. Each is a file of its own and safe to send twice, so
// processes need no lock between them.
type entry struct {
	Run       *approval.OfflineRun `json:"run,omitzero"`
	RequestID string               `json:"request_id,omitempty"`
	Report    *approval.Report     `json:"report,omitzero"`
}

var errDamaged = errors.New("the entry is damaged")

func (g *Guard) spoolDir() string { return filepath.Join(g.dir, "spool") }

func (g *Guard) spool(e entry) error {
	data, err := wire.Marshal(e)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%020d-%.8s.json", time.Now().UnixNano(), rand.Text())
	return home.WriteFile(filepath.Join(g.spoolDir(), name), data, 0o600)
}

// Flush sends the whole spool to the gate and returns how many entries it
// took. [Guard.Gate] does the same, a little with each call.
func (g *Guard) Flush(ctx context.Context) (int, error) {
	return g.upload(ctx, g.patient(), time.Now().Add(Forever))
}

// upload sends entries, oldest first, until the spool is empty or time is up.
// One that the gate will never take is kept in the folder "refused", where it
// holds up no other.
func (g *Guard) upload(ctx context.Context, c *client.Client, until time.Time) (sent int, err error) {
	files, err := os.ReadDir(g.spoolDir())
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	for _, f := range files {
		if !strings.HasSuffix(f.Name(), ".json") || strings.HasPrefix(f.Name(), ".") {
			continue // still being written
		}
		path := filepath.Join(g.spoolDir(), f.Name())
		switch err = deliver(ctx, c, path); {
		case err == nil:
			sent++
			err = os.Remove(path)
		case hopeless(err):
			aside := filepath.Join(g.dir, "refused")
			if err = os.MkdirAll(aside, 0o700); err == nil {
				err = os.Rename(path, filepath.Join(aside, f.Name()))
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = nil // another process got there first
		}
		if err != nil || time.Now().After(until) {
			break
		}
	}
	return sent, err
}

func deliver(ctx context.Context, c *client.Client, path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var e entry
	switch {
	case wire.Unmarshal(data, &e) != nil:
		err = errDamaged
	case e.Run != nil:
		_, err = c.ReportOffline(ctx, *e.Run)
	case e.Report != nil:
		_, err = c.Report(ctx, e.RequestID, *e.Report)
	default:
		err = errDamaged
	}
	return err
}

// deliverLater reports whether the gate was only away or busy.
func deliverLater(err error) bool {
	return errors.Is(err, client.ErrUnreachable) || errors.Is(err, approval.ErrTooMany)
}

func hopeless(err error) bool {
	p, refused := errors.AsType[*approval.Problem](err)
	passing := deliverLater(err) || errors.Is(err, approval.ErrUnauthenticated)
	return errors.Is(err, errDamaged) || refused && p.Code != "" && !passing
}
