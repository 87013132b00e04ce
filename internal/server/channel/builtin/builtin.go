// Package builtin lists the types of channel that the settings can name.
package builtin

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel"
	"github.com/fermata-gate/fermata/internal/server/channel/desktop"
	"github.com/fermata-gate/fermata/internal/server/channel/dingtalk"
	"github.com/fermata-gate/fermata/internal/server/channel/feishu"
	"github.com/fermata-gate/fermata/internal/server/channel/mail"
	"github.com/fermata-gate/fermata/internal/server/channel/pagerduty"
	"github.com/fermata-gate/fermata/internal/server/channel/slack"
	"github.com/fermata-gate/fermata/internal/server/channel/telegram"
	"github.com/fermata-gate/fermata/internal/server/channel/webhook"
	"github.com/fermata-gate/fermata/internal/server/channel/wecom"
	"github.com/fermata-gate/fermata/internal/server/settings"
)

// Kinds returns every type of channel.
func Kinds() []channel.Kind {
	return []channel.Kind{
		slack.Kind(),
		feishu.Kind(),
		feishu.LarkKind(),
		dingtalk.Kind(),
		wecom.Kind(),
		telegram.Kind(),
		mail.Kind(),
		webhook.Kind(),
		pagerduty.Kind(),
		desktop.Kind(),
	}
}

// Check reports what is wrong, and on which line, with the channels of the
// settings that were loaded from path.
func Check(path string, f *settings.File) error {
	_, fault := channel.Open(Kinds(), f.Channels, time.Now)
	if fault = cmp.Or(fault, checkRules(f)); fault == nil {
		return nil
	}
	doc, err := settings.ReadDocument(path)
	if err != nil {
		return fault
	}
	return doc.Locate(fault)
}

// checkRules refuses a route that names no rule of the policy, and so would stay silent.
func checkRules(f *settings.File) error {
	for i, c := range f.Channels {
		for at, route := range c.EachRoute() {
			for _, name := range route.Rules {
				if !slices.ContainsFunc(f.Policy.Rules, func(r policy.Rule) bool { return r.Name == name }) {
					return wire.FieldErrorf(fmt.Sprintf("/channels/%d%s/rules", i, at), "there is no rule %.100q under `rules`", name)
				}
			}
		}
	}
	return nil
}
