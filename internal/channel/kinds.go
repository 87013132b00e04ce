// Package channel lists the types of channel. Each has a folder here, with a
// fake of its service, and this package's tests run one suite on them all.
package channel

import (
	"github.com/fermata-gate/fermata/internal/channel/desktop"
	"github.com/fermata-gate/fermata/internal/channel/dingtalk"
	"github.com/fermata-gate/fermata/internal/channel/feishu"
	"github.com/fermata-gate/fermata/internal/channel/mail"
	"github.com/fermata-gate/fermata/internal/channel/pagerduty"
	"github.com/fermata-gate/fermata/internal/channel/slack"
	"github.com/fermata-gate/fermata/internal/channel/telegram"
	"github.com/fermata-gate/fermata/internal/channel/webhook"
	"github.com/fermata-gate/fermata/internal/channel/wecom"
	"github.com/fermata-gate/fermata/internal/delivery"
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
