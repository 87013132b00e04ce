// Package channel lists the types of channel. Each has a folder here, with a
// fake of its service, and this package's tests run one suite on them all.
package channel

import (
	"github.com/fermata-gate/fermata/internal/server/channel/desktop"
	"github.com/fermata-gate/fermata/internal/server/channel/dingtalk"
	"github.com/fermata-gate/fermata/internal/server/channel/feishu"
	"github.com/fermata-gate/fermata/internal/server/channel/mail"
	"github.com/fermata-gate/fermata/internal/server/channel/pagerduty"
	"github.com/fermata-gate/fermata/internal/server/channel/slack"
	"github.com/fermata-gate/fermata/internal/server/channel/telegram"
	"github.com/fermata-gate/fermata/internal/server/channel/webhook"
	"github.com/fermata-gate/fermata/internal/server/channel/wecom"
	"github.com/fermata-gate/fermata/internal/server/delivery"
)

// Kinds returns every type of channel.
func Kinds() []delivery.Kind {
	return []delivery.Kind{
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
