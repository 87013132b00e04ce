package opinion

import (
	"errors"
	"fmt"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/dialect"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// members reads a reply that must be one JSON object of strings and nothing
// else, with no key twice and none but these, in this letter case.
func members(reply dialect.Reply, keys ...string) (map[string]string, error) {
	if !reply.Tidy {
		return nil, errors.New("the reply is not one block of text, after any reasoning")
	}
	var raw map[string]any
	if err := wire.Strict([]byte(reply.Text), &raw); err != nil {
		return nil, fmt.Errorf("the reply is not one JSON object: %w", err)
	}
	m := map[string]string{}
	for _, key := range keys {
		if text, ok := raw[key].(string); ok {
			m[key] = text
		}
	}
	if len(m) != len(raw) {
		return nil, fmt.Errorf("the reply may hold only the strings %s", strings.Join(keys, ", "))
	}
	return m, nil
}

func dshVerdict(reply dialect.Reply) (verdict, error) {
	m, err := members(reply, "risk", "decision", "reason")
	if err != nil {
		return verdict{}, err
	}
	v := verdict{approval.Opinion(m["decision"]), m["risk"], m["reason"]}
	_, explained := m["reason"]
	if v.opinion == approval.OpinionAllow && !explained && (v.risk == "low" || v.risk == "medium") ||
		v.opinion == approval.OpinionDeny && (v.risk == "medium" || v.risk == "high") {
		return v, nil
	}
	return verdict{}, errors.New("the protocol has no such combination of risk, decision and reason")
}

// codexVerdict is as lenient as Codex, which takes the object out of prose.
func codexVerdict(reply dialect.Reply) (verdict, error) {
	start, end := strings.Index(reply.Text, "{"), strings.LastIndex(reply.Text, "}")
	if start < 0 || end < start {
		return verdict{}, errors.New("the reply holds no JSON object")
	}
	var v struct {
		Outcome   string `json:"outcome"`
		Risk      string `json:"risk_level"`
		Rationale string `json:"rationale"`
	}
	if err := wire.Unmarshal([]byte(reply.Text[start:end+1]), &v); err != nil {
		return verdict{}, err
	}
	return either("outcome", v.Outcome, v.Risk, v.Rationale)
}

func ownVerdict(reply dialect.Reply) (verdict, error) {
	m, err := members(reply, "decision", "reason")
	if err != nil {
		return verdict{}, err
	}
	if strings.TrimSpace(m["reason"]) == "" {
		return verdict{}, errors.New("the reply gives no reason")
	}
	return either("decision", m["decision"], "", m["reason"])
}

func either(key, value, risk, reason string) (verdict, error) {
	if o := approval.Opinion(value); o == approval.OpinionAllow || o == approval.OpinionDeny {
		return verdict{o, risk, reason}, nil
	}
	return verdict{}, fmt.Errorf("%s is neither allow nor deny", key)
}
