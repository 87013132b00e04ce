package server

import (
	"github.com/fermata-gate/fermata/internal/server/channel/builtin"
	"github.com/fermata-gate/fermata/internal/server/delivery"
	"github.com/fermata-gate/fermata/internal/server/settings"
)

// loadChannels puts the channels of some settings to work.
func (s *Server) loadChannels(f *settings.File) error {
	listed := f.Channels
	if listed == nil && s.opts.Desktop {
		listed = []settings.Channel{{Type: "desktop"}}
	}
	channels, err := delivery.Open(builtin.Kinds(), listed, s.store.Now)
	if err == nil {
		s.Channels.Load(channels)
	}
	return err
}
