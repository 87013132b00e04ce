package server

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"reflect"
	"time"

	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/channel/builtin"
	"github.com/fermata-gate/fermata/internal/server/gate"
	"github.com/fermata-gate/fermata/internal/server/settings"
)

const watchInterval = 250 * time.Millisecond

// readSettings returns nil if there is no settings file.
func (s *Server) readSettings() (*settings.File, error) {
	if s.opts.ConfigFile == "" {
		return nil, nil
	}
	f, err := settings.Load(s.opts.ConfigFile)
	switch {
	case errors.Is(err, fs.ErrNotExist) && s.opts.ConfigOptional:
		return nil, nil
	case err != nil:
		return nil, err
	}
	if f.Unresolved != nil {
		return nil, f.Unresolved
	}
	return f, builtin.Check(s.opts.ConfigFile, f)
}

// Reload reads the settings file again. If it is bad, nothing changes, and the
// gate raises an alarm until a good one is in force.
func (s *Server) Reload(ctx context.Context) error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	f, err := s.readSettings()
	if err == nil {
		err = s.apply(ctx, f)
	}
	if ctx.Err() == nil {
		s.Gate.ReportSettings(ctx, gate.System, err)
	}
	return err
}

// apply puts settings in force. Having none changes nothing: a replica that
// was started without the file must not loosen the others' policy.
func (s *Server) apply(ctx context.Context, f *settings.File) error {
	if f == nil {
		return nil
	}
	if f.Empty != nil {
		return s.refuseEmpty(ctx, f)
	}
	s.onCall.Load(ctx, f.OnCall) // first, since the policy may name a new schedule
	version, err := s.Gate.LoadPolicy(ctx, gate.System, f.Policy)
	if err != nil {
		return err
	}
	if err := s.autoReviews.Configure(ctx, f.AutoReview); err != nil {
		return err
	}
	s.settings.Store(f)
	s.targets.Load(f.Targets)
	channels, err := s.routeChannels(f)
	if err != nil {
		return err
	}
	s.Channels.Load(channels)
	select {
	case s.pruneNow <- struct{}{}:
	default:
	}
	s.log.Info("settings loaded", "file", s.opts.ConfigFile, "policy_version", version)
	if f.Policy.ObserveOnly {
		s.log.Warn("OBSERVE ONLY: risky calls are recorded and then allowed")
	}
	return nil
}

// refuseEmpty returns the error of an empty file, unless the gate has only the
// defaults anyway. The settings file that the packages install is all comments.
func (s *Server) refuseEmpty(ctx context.Context, f *settings.File) error {
	p, err := s.Gate.Policy(ctx, gate.System)
	inForce := s.settings.Load()
	if err != nil || p.Version == 0 && (inForce.Empty != nil || reflect.ValueOf(*inForce).IsZero()) {
		return err
	}
	return f.Empty
}

// A stamp changes when the settings file does.
type stamp struct{ modified, size int64 }

func (s *Server) settingsStamp() stamp {
	info, err := os.Stat(s.opts.ConfigFile)
	if err != nil {
		return stamp{}
	}
	return stamp{info.ModTime().UnixNano(), info.Size()}
}

// watchSettings reloads the file once it has changed and then stood still, so
// that it is not read halfway through a save. After a failure it keeps trying:
// the cause may be elsewhere, such as the database or the file's permissions.
func (s *Server) watchSettings(ctx context.Context, loaded stamp) {
	for previous := loaded; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(watchInterval):
		}
		current := s.settingsStamp()
		if current != loaded && current == previous {
			if loaded = current; s.Reload(ctx) != nil {
				loaded = stamp{size: -1} // no file has this stamp
			}
		}
		previous = current
	}
}

// routeChannels opens the channels of some settings, and has the gate's changes
// queued for them. Nothing is sent until they are loaded into the hub.
func (s *Server) routeChannels(f *settings.File) ([]*channel.Channel, error) {
	listed := f.Channels
	if listed == nil && s.opts.Desktop {
		listed = []settings.Channel{{Type: "desktop"}}
	}
	channels, err := channel.Open(builtin.Kinds(), listed, s.store.Now)
	if err == nil {
		s.router.Load(channels)
	}
	return channels, err
}
