package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/agent/host"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
	"github.com/fermata-gate/fermata/internal/core/policy"
)

// recentCalls is how many requests doctor searches for proof that a hook fires.
const recentCalls = 200

// A checkup is the findings about one thing.
type checkup struct {
	Subject  string          `json:"subject"`
	Findings []setup.Finding `json:"findings"`
}

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [HOST]...",
		Short: "Prove that the gate and the hooks work",
		Long: `Check that the gate answers, that enough people can decide each kind of call
and would hear of it, that the gate reaches each target (given an admin's token),
and that each coding agent's hook is present, enabled, trusted and given enough
time. Run it in a project: its settings can turn hooks off, and doctor says what
snapshots cannot cover there. Exits 1 if a check fails.`,
		ValidArgs: host.Names(),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		checkups, err := a.examine(cmd.Context(), names)
		if err != nil {
			return err
		}
		if !*asJSON {
			a.printCheckups(checkups)
		} else if err := a.printJSON(map[string][]checkup{"items": checkups}); err != nil {
			return err
		}
		for _, c := range checkups {
			if slices.ContainsFunc(c.Findings, func(f setup.Finding) bool { return f.Status == setup.Fail }) {
				return &exitError{code: exitFailure}
			}
		}
		return nil
	}
	return cmd
}

func (a *app) examine(ctx context.Context, names []string) ([]checkup, error) {
	m, err := a.machine()
	if err != nil {
		return nil, err
	}
	hosts, err := chooseHosts(m, names)
	if err != nil {
		return nil, err
	}
	gate, agent := a.examineGate(ctx)
	checkups := []checkup{{"Gate", []setup.Finding{gate}}}
	var lastCall map[string]time.Time
	if agent != nil {
		checkups[0].Findings = append(checkups[0].Findings, a.examineQuorums(ctx)...)
		checkups[0].Findings = append(checkups[0].Findings, a.examineHearing(ctx)...)
		lastCall = lastCalls(ctx, agent)
	}
	checkups[0].Findings = append(checkups[0].Findings, a.examineSpool(ctx)...)
	if agent != nil {
		checkups = append(checkups, a.examineTargets(ctx)...)
	}
	checkups = append(checkups, checkup{"Snapshots", a.examineSnapshots(ctx)})
	if len(hosts) == 0 {
		none := setup.Warning("none was found on this machine", "fermata init HOST, if you use one")
		return append(checkups, checkup{"Coding agents", []setup.Finding{none}}), nil
	}

	// A host without a hook may be a choice, unless it was named or none has one.
	choice := len(names) == 0 && slices.ContainsFunc(hosts, a.hookInstalled)
	for _, h := range hosts {
		findings, installed := h.Site(m).Examine(ctx, hookFor(m, h))
		switch at, fired := lastCall[h.Name()]; {
		case !installed && choice:
			findings[0].Status = setup.Warn
		case installed && fired:
			findings = append(findings, setup.Passed("it last fired "+span(time.Since(at))+" ago"))
		case installed && agent != nil:
			findings = append(findings, setup.Warning("the gate has had no call from it lately",
				"start a new "+h.Title()+" session, have it run ls, and check again"))
		}
		checkups = append(checkups, checkup{h.Title(), findings})
	}
	return checkups, nil
}

// examineGate returns the agent's client if the gate takes it.
func (a *app) examineGate(ctx context.Context) (setup.Finding, *client.Client) {
	const start = "fermata serve, or fermata init --service to keep it running"
	c, err := a.agentClient()
	if err != nil {
		return setup.Failed(err.Error(), start), nil
	}
	c = quickClient(c)
	me, err := c.Me(ctx)
	if err == nil {
		// Any other failure may come from a proxy that does not pass this route on.
		if ready := c.Send(ctx, http.MethodGet, "/readyz", nil, nil); errors.Is(ready, approval.ErrUnavailable) {
			err = ready
		}
	}
	switch p, answered := errors.AsType[*approval.Problem](err); {
	case answered && p.Code == approval.ErrUnavailable:
		return setup.Failed("it is running at "+c.URL()+", but "+p.Detail, "see the server's log"), nil
	case errors.Is(err, client.ErrUnreachable):
		return setup.Failed(err.Error(), start), nil
	case err != nil:
		return setup.Failed("it refuses the agent's token: "+err.Error(), "set FERMATA_TOKEN to an agent's token from this gate"), nil
	case me.Person():
		return setup.Warning("it answers, but FERMATA_TOKEN is that of a person, "+me.Name+", with which a hook cannot propose",
			"start your coding agents with an agent's token"), c
	default:
		return setup.Passed("it answers at " + c.URL() + ", and knows the agent as " + me.Name), c
	}
}

func (a *app) examineQuorums(ctx context.Context) (findings []setup.Finding) {
	var problems approval.Page[approval.Message]
	c, err := a.personClient()
	if err == nil {
		err = quickClient(c).Send(ctx, http.MethodGet, "/v1/policy/check", nil, &problems)
	}
	if err != nil {
		return []setup.Finding{setup.Warning("the quorums were not checked: "+err.Error(), "run doctor with a person's token")}
	}
	for _, problem := range problems.Items {
		finding := setup.Failed
		if problem.Key == policy.CheckStandIn {
			finding = setup.Warning
		}
		findings = append(findings, finding(problem.Text, "")) // the text has its fix
	}
	if len(findings) == 0 {
		findings = append(findings, setup.Passed("every quorum can be reached"))
	}
	return findings
}

// lastCalls returns when each host's hook last proposed a call.
func lastCalls(ctx context.Context, c *client.Client) map[string]time.Time {
	last, seen := map[string]time.Time{}, 0
	for r, err := range c.List(ctx, client.Filter{PageSize: recentCalls}) {
		if err != nil {
			break
		}
		if name := r.Labels["host"]; r.CreatedAt.After(last[name]) {
			last[name] = r.CreatedAt
		}
		if seen++; seen == recentCalls {
			break
		}
	}
	return last
}

func (a *app) printCheckups(checkups []checkup) {
	p := a.palette(a.stdout)
	colours := map[setup.Status]string{setup.OK: "32", setup.Warn: "33", setup.Fail: "1;31"}
	for _, c := range checkups {
		fmt.Fprintln(a.stdout, p.bold(c.Subject))
		for _, f := range c.Findings {
			fmt.Fprintf(a.stdout, "  %s  %s\n", p.paint(colours[f.Status], fmt.Sprintf("%-4s", f.Status)), oneLine(f.Text))
			if f.Fix != "" {
				fmt.Fprintf(a.stdout, "        fix: %s\n", oneLine(f.Fix))
			}
		}
	}
}
