// Package builtin lists the types of channel that the settings can name.
package builtin

import (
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
