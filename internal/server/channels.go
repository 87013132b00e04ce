package server

import (
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/config"
	"github.com/fermata-gate/fermata/internal/server/delivery"
)

// loadChannels puts the channels of some settings to work.
func (s *Server) loadChannels(f *config.File) error {
	settings := f.Channels
	if settings == nil && s.opts.Desktop {
		settings = []config.Channel{{Type: "desktop"}}
	}
	channels, err := delivery.Open(channel.Kinds(), settings, s.store.Now)
	if err == nil {
		s.Channels.Load(channels)
	}
	return err
}
