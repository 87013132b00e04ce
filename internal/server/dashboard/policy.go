package dashboard

import (
	"context"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/server/gate"
)

// maxAccounts is how many of a budget's accounts are shown.
const maxAccounts = 10

// An Outline is the policy in force, with its defaults filled in.
type Outline struct {
	// AskAt is the least risk that needs a person in each environment.
	AskAt map[approval.Environment]approval.Risk
	// Levels says how the calls of each risk are decided, unless a rule says otherwise.
	Levels map[approval.Risk]policy.Terms
	// Budgets has each rule's busiest accounts, by the rule's name.
	Budgets map[string][]Account
}

// An Account is what is used now of a budget that an agent draws on.
type Account struct {
	Agent string
	approval.BudgetUse
}

// Outline returns that of the policy in force.
func (s *Service) Outline(ctx context.Context, c gate.Caller) (o Outline, err error) {
	v, err := s.gate.Read(ctx, c, gate.People)
	if err != nil {
		return o, err
	}
	o = Outline{map[approval.Environment]approval.Risk{}, map[approval.Risk]policy.Terms{}, map[string][]Account{}}
	for env := approval.Dev; env <= approval.Prod; env++ {
		o.AskAt[env] = v.Rules.AskAt(env)
	}
	for risk := approval.Low; risk <= approval.Critical; risk++ {
		o.Levels[risk] = v.Policy.Settings.Levels.Terms(risk)
	}
	for _, rule := range v.Policy.Settings.Rules {
		if rule.Budget != nil && err == nil {
			o.Budgets[rule.Name], err = accounts(ctx, v, rule)
		}
	}
	return o, err
}

func accounts(ctx context.Context, v *gate.View, rule policy.Rule) (accounts []Account, err error) {
	since := v.Now.Add(-rule.Budget.Per.Or(0))
	spenders, err := v.DB.Spenders(ctx, rule.Name, since, maxAccounts)
	if err != nil {
		return nil, err
	}
	for _, spender := range spenders {
		// Other teams' agents may share the account, and their use counts.
		window, err := v.DB.Within(nil).Window(ctx, policy.Account{Rule: rule.Name, Key: spender.Key}, since)
		if err != nil {
			return nil, err
		}
		account := Account{spender.Agent, rule.Use(window.Used())}
		// Only a request has the value of `by`. It may have been archived.
		if r, err := v.Request(ctx, spender.RequestID); err == nil {
			for _, use := range v.Show(&r.Request).Budgets {
				if use.Rule == rule.Name {
					account.By = use.By
				}
			}
		}
		accounts = append(accounts, account)
	}
	return accounts, nil
}
