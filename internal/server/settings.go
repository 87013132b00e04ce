package server

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/fermata-gate/fermata/internal/server/channel/builtin"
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

// Reload reads the settings file again. If it is bad, nothing changes.
func (s *Server) Reload(ctx context.Context) error {
	f, err := s.readSettings()
	if err != nil {
		return err
	}
	return s.apply(ctx, f)
}

// apply puts settings in force. Having none changes nothing: a replica that
// was started without the file must not loosen the others' policy.
func (s *Server) apply(ctx context.Context, f *settings.File) error {
	if f == nil {
		return nil
	}
	s.onCall.Load(ctx, f.OnCall) // first, since the policy may name a new schedule
	version, err := s.Gate.LoadPolicy(ctx, f.Policy)
	if err != nil {
		return err
	}
	if err := s.Gate.SetAutoReview(ctx, f.AutoReview); err != nil {
		return err
	}
	s.settings.Store(f)
	if err := s.loadChannels(f); err != nil {
		return err
	}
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

// A stamp changes when the settings file does.
type stamp struct{ modified, size int64 }

func (s *Server) settingsStamp() stamp {
	info, err := os.Stat(s.opts.ConfigFile)
	if err != nil {
		return stamp{}
	}
	return stamp{info.ModTime().UnixNano(), info.Size()}
}

// watchSettings reloads the file once it has changed and then stood still. An
// editor may empty a file before it writes it, and an empty file has no rules.
func (s *Server) watchSettings(ctx context.Context, loaded stamp) {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for previous := loaded; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		current := s.settingsStamp()
		if current != loaded && current == previous {
			f, err := s.readSettings()
			if err != nil {
				s.log.Error("the settings were not reloaded; the old ones stay in force", "error", err)
			} else if err := s.apply(ctx, f); err != nil {
				continue // the database is away; try again
			}
			loaded = current
		}
		previous = current
	}
}
