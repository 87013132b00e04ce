package server

import (
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/channel/builtin"
	"github.com/fermata-gate/fermata/internal/server/settings"
)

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
