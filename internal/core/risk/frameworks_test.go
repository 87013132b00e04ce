package risk_test

import (
	"testing"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk"
)

func TestAFrameworksOwnStepsDoNotAskEvenInProd(t *testing.T) {
	a := analyzer(t, risk.Settings{})
	for _, c := range []struct {
		tool, parameters string
		asks             bool
	}{
		{"write_todos", `{"todos": [{"content": "Drop the old tables", "status": "pending"}]}`, false},
		{"transfer_to_billing_agent", `{}`, false},
		{"transfer_to_refunds_specialist", `{"task_description": "Refund order 7"}`, false},
		{"transfer_back_to_triage", `{}`, false},
		{"sql_db_schema", `{"table_names": "orders"}`, false},
		{"sql_db_query_checker", `{"query": "DELETE FROM orders"}`, false},
		{"sql_db_query", `{"query": "DELETE FROM orders"}`, true},
		{"transfer_to_escrow_agent", `{"amount": 500}`, true},
		{"transfer_to_savings", `{}`, true},
		{"mcp__bank__transfer_to_agent", `{}`, true},
	} {
		call := &approval.Call{Action: approval.Action{ToolName: c.tool}, Parameters: []byte(c.parameters)}
		if found := a.Assess(call, approval.Prod); stopped(found) != c.asks {
			t.Errorf("%s %s is %s", c.tool, c.parameters, found.Risk)
		}
	}
}
