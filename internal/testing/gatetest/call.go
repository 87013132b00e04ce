package gatetest

import (
	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// Ask returns a call that is held at the given risk, medium or above, whatever
// its action says. The action is also its idempotency key.
func Ask(action string, risk approval.Risk) approval.Call {
	parameters, _ := wire.Marshal(map[string]string{"action": action}) // text always encodes
	return approval.Call{Action: approval.Action{ToolName: approval.ToolAsk}, Parameters: parameters, RiskLevel: risk, IdempotencyKey: action}
}
