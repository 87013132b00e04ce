package dashboard

import (
	"slices"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/replay"
	"github.com/fermata-gate/fermata/internal/server/gate"
)

const maxCauses = 6

// A Cause is one agent's like calls, which people were asked about.
type Cause struct {
	// Latest is the newest of them.
	Latest approval.Request
	Count  int
	// Rule is the settings that would let them pass, if people always approved them.
	Rule string
}

// causes returns the calls that were held most often, but for those that only a pause held.
func causes(v *gate.View, held []lifecycle.Request) (found []Cause, err error) {
	var groups [][]*lifecycle.Request
	index := map[[2]string]int{}
	for i := range held {
		r := &held[i]
		if r.Why.Key == "why.paused" || r.OnlyPaused || !r.WasHeld() {
			continue
		}
		key := [2]string{r.Agent, r.Like}
		if _, ok := index[key]; !ok {
			index[key], groups = len(groups), append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], r)
	}
	slices.SortStableFunc(groups, func(a, b []*lifecycle.Request) int { return len(b) - len(a) })
	for _, group := range groups[:min(len(groups), maxCauses)] {
		cause := Cause{Latest: v.Show(group[0]), Count: len(group)}
		agent, _ := v.Member(cause.Latest.Agent) // the reader may see only this request of it
		history := replay.History{
			Active: v.Rules, Agents: map[string]approval.Principal{cause.Latest.Agent: agent.Principal},
			Requests: func(yield func(*approval.Request, error) bool) {
				for _, r := range group {
					if !yield(new(v.Show(r)), nil) {
						return
					}
				}
			},
		}
		suggestions, err := history.Suggest(replay.UsualApprovals)
		if err != nil {
			return nil, err
		} else if len(suggestions) > 0 {
			cause.Rule = replay.YAML(suggestions)
		}
		found = append(found, cause)
	}
	return found, nil
}
