package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/agent/facts"
	"github.com/fermata-gate/fermata/internal/agent/guard"
	"github.com/fermata-gate/fermata/internal/agent/snapshot"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/policy"
	"github.com/fermata-gate/fermata/internal/core/risk"
	"github.com/fermata-gate/fermata/internal/core/view"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/home"
	"github.com/fermata-gate/fermata/internal/server/settings"
)

const observeOnlyWarning = "OBSERVE ONLY: these settings record verdicts and do not enforce them."

// A verdictRecord is what check prints as JSON.
type verdictRecord struct {
	ID          json.RawMessage      `json:"id,omitzero"`
	Verdict     approval.Verdict     `json:"verdict"`
	RiskLevel   approval.Risk        `json:"risk_level"`
	Effects     []approval.Effect    `json:"effects"`
	Environment approval.Environment `json:"environment,omitzero"`
	Why         approval.Message     `json:"why,omitzero"`
	Rule        string               `json:"rule,omitempty"`
	Error       string               `json:"error,omitempty"`
}

// A checker judges calls as the gate would for an agent with no history.
type checker struct {
	policy *policy.Policy
	base   approval.Call
	now    time.Time
}

func (a *app) checkCommand() *cobra.Command {
	var k checker
	cmd := &cobra.Command{
		Use:   "check [flags] TEXT",
		Short: "Explain the verdict on a command or query, without running it",
		Long: `Explain the verdict on a shell command, a query or any tool's call. Nothing runs,
and no gate is needed. As the hook does, it reads the scripts and tasks that the
call would run, and asks Git whose files it would delete. With - for TEXT, it is read from standard input.

With --jsonl, each line of standard input is {"id", "tool", "input", "env"}, where
tool is shell or sql, and each line of output is {"id", "verdict", "risk_level",
"effects"}. A line that cannot be read gets "deny" and an "error", and the exit
code is then 1.`,
		Example: `  fermata check 'git reset --hard HEAD~3'
  fermata check --env prod --sql 'DELETE FROM orders'
  fermata check --tool send_email '{"to": "all@example.com"}'`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := cmd.Flags()
	enumFlag(cmd, &k.base.Environment, "env", "the least environment to judge it in")
	sql := f.Bool("sql", false, "TEXT is SQL")
	powerShell := f.Bool("powershell", false, "TEXT is PowerShell")
	tool := f.String("tool", "", "TEXT is the JSON parameters of this `TOOL`")
	jsonl := f.Bool("jsonl", false, "judge the JSON lines on standard input")
	cmd.MarkFlagsMutuallyExclusive("sql", "powershell", "tool", "jsonl")
	cwd := f.String("cwd", "", "judge it in this project `DIR`, which need not exist")
	home := f.String("home", "", "the home `DIR` to assume")
	now := f.String("now", "", "judge it at this `TIME`, such as '2027-03-15 14:30', in the policy's time zone")
	settings, asJSON := settingsFlag(cmd), jsonFlag(cmd)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if *jsonl && len(args) > 0 {
			return errors.New("--jsonl reads standard input and takes no TEXT")
		} else if !*jsonl && len(args) != 1 {
			return errors.New("give one TEXT to check, in quotes")
		}
		return nil
	}
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		if k.policy, err = loadPolicy(*settings); err != nil {
			return err
		}
		if k.now = time.Now(); *now != "" {
			if k.now, err = k.policy.ParseTime(*now); err != nil {
				return usageErrorf("--now: %v", err)
			}
		}
		k.base.Workspace = checkWorkspace(*cwd, *home)
		if *jsonl {
			return k.lines(cmd.Context(), a.stdin, a.stdout)
		}
		text := []byte(args[0])
		if args[0] == "-" {
			if text, err = io.ReadAll(a.stdin); err != nil {
				return err
			}
			text = bytes.TrimPrefix(text, []byte(byteOrderMark))
		}
		call := k.base
		if *powerShell {
			call.Labels = map[string]string{approval.ShellLabel: approval.PowerShell}
		}
		switch {
		case *tool != "":
			call.Action.ToolName, call.Parameters = *tool, text
			if err := wire.Strict(text, new(map[string]json.RawMessage)); err != nil {
				return fmt.Errorf("with --tool, TEXT must be a JSON object: %w", err)
			}
		case *sql:
			call.Action.ToolName, call.Parameters = approval.ToolSQL, wire.Member("query", string(text))
		default:
			call.Action.ToolName, call.Parameters = approval.ToolShell, wire.Member("command", string(text))
		}
		j := k.judge(cmd.Context(), &call)
		if *asJSON {
			return a.printJSON(recordOf(j))
		}
		a.explain(j, k.policy.Settings().ObserveOnly)
		return nil
	}
	return cmd
}

func settingsFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("config", "", "the settings `FILE` (default: the one that serve reads)")
}

// loadSettings reads the file at path or else the user's own, and returns the
// path that it read. With no such file, that is empty and the settings are the defaults.
func loadSettings(path string) (*settings.File, string, error) {
	named := path != ""
	if dirs, err := home.DefaultDirs(); path == "" && err == nil {
		if _, err := os.Stat(dirs.SettingsFile()); !errors.Is(err, fs.ErrNotExist) {
			path = dirs.SettingsFile()
		}
	}
	if path == "" {
		return new(settings.File), "", nil
	}
	file, err := settings.Load(path)
	if err == nil && named {
		err = file.Empty
	}
	return file, path, err
}

func loadPolicy(path string) (*policy.Policy, error) {
	file, _, err := loadSettings(path)
	if err != nil {
		return nil, err
	}
	return policy.Compile(file.Policy)
}

func checkWorkspace(cwd, home string) approval.Workspace {
	// A path that starts with a slash is taken as written, on any system.
	absolute := func(path string) string {
		if abs, err := filepath.Abs(path); err == nil && !strings.HasPrefix(path, "/") {
			return abs
		}
		return path
	}
	w := guard.Workspace("")
	if cwd != "" {
		w.Cwd, w.Root = absolute(cwd), absolute(cwd)
	}
	if home != "" {
		w.Home = absolute(home)
	}
	return w
}

// judge looks up the call's facts, if its folder exists, and judges it.
func (k *checker) judge(ctx context.Context, call *approval.Call) (j policy.Judgement) {
	var o facts.Options
	if dirs, err := home.DefaultDirs(); err == nil && call.Workspace.Root != "" {
		// A real call would have a snapshot, and that changes which calls ask.
		if store := snapshot.Open(dirs, k.policy.Settings().Snapshots); *store.Limits().Enabled {
			o.History = store.Project(call.Workspace.Root).History(call.ExecutionID)
		}
	}
	facts.Gather(ctx, call, func(call *approval.Call) risk.Assessment {
		j = k.policy.Try(call, approval.Principal{Role: approval.RoleAgent}, k.now)
		return j.Assessment
	}, o)
	return j
}

func recordOf(j policy.Judgement) verdictRecord {
	return verdictRecord{Verdict: j.Verdict, RiskLevel: j.Risk, Effects: j.Effects, Environment: j.Environment, Why: j.Why, Rule: j.Rule}
}

func (a *app) explain(j policy.Judgement, observeOnly bool) {
	s := &sheet{palette: a.palette(a.stdout)}
	meaning := map[approval.Verdict]string{
		approval.Allow: "this runs without asking anyone",
		approval.Ask:   "this waits for a person",
		approval.Deny:  "this is refused, and nobody can approve it",
	}[j.Verdict]
	fmt.Fprintf(s, "%s: %s (%s risk in %s)\n", s.bold(string(j.Verdict)), meaning, s.risk(j.Risk), j.Environment)
	s.findings(view.Of(&approval.Request{Effects: j.Effects, Why: j.Why, Budgets: j.Budgets, Trials: j.Trials}, phrase.English, view.Page))
	if t := j.Terms; j.Verdict == approval.Ask {
		from := cmp.Or(strings.Join(slices.Concat(t.Seats, t.Approvers), ", "), "any approver")
		s.field("Needs", fmt.Sprintf("%s, from %s, within %s", count(t.Quorum, "approval"), from, span(t.TTL.Or(0))))
		switch {
		case t.OnTimeout == policy.TimeoutApprove:
			s.field("Otherwise", "it is approved, and people are told")
		case t.OnTimeout == policy.TimeoutEscalate && len(t.Escalation) > 0:
			s.field("Otherwise", "it goes to "+strings.Join(t.Escalation, ", then ")+", and at last is denied")
		default:
			s.field("Otherwise", "it is denied")
		}
	}
	if observeOnly {
		s.styled("Warning", s.warn(observeOnlyWarning))
	}
	fmt.Fprint(a.stdout, s.String())
}

// lines answers each line that is not blank, in order.
func (k *checker) lines(ctx context.Context, in io.Reader, out io.Writer) error {
	r, w := bufio.NewReaderSize(in, 64<<10), bufio.NewWriter(out)
	var firstFault error
	faults := 0
	for n, more := 1, true; more; n++ {
		line, err := r.ReadBytes('\n')
		if more = err == nil; !more && !errors.Is(err, io.EOF) {
			return errors.Join(err, w.Flush())
		}
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte(byteOrderMark))); len(line) > 0 {
			record, err := k.line(ctx, line)
			if err != nil {
				faults++
				firstFault = cmp.Or(firstFault, fmt.Errorf("line %d: %w", n, err))
				record = verdictRecord{ID: idOf(line), Verdict: approval.Deny, RiskLevel: approval.High, Error: err.Error()}
			}
			data, err := wire.Marshal(record)
			if err != nil {
				return errors.Join(err, w.Flush())
			}
			fmt.Fprintf(w, "%s\n", data)
		}
		// Flush, since the caller may wait for this answer before it writes more.
		if r.Buffered() == 0 {
			if err := w.Flush(); err != nil {
				return err
			}
		}
	}
	if faults > 0 {
		return fmt.Errorf("%s could not be read; the first is %w", count(faults, "line"), firstFault)
	}
	return nil
}

func (k *checker) line(ctx context.Context, line []byte) (verdictRecord, error) {
	var row struct {
		ID    json.RawMessage `json:"id"`
		Tool  string          `json:"tool"`
		Input *string         `json:"input"`
		Env   string          `json:"env"`
	}
	if err := wire.Unmarshal(line, &row); err != nil {
		return verdictRecord{}, err
	}
	call := k.base
	if row.Env != "" {
		if err := call.Environment.UnmarshalText([]byte(row.Env)); err != nil {
			return verdictRecord{}, err
		}
		call.Environment = max(call.Environment, k.base.Environment)
	}
	switch call.Action.ToolName = strings.ToLower(row.Tool); {
	case row.Input == nil:
		return verdictRecord{}, errors.New(`"input" is missing`)
	case call.Action.ToolName == approval.ToolShell:
		call.Parameters = wire.Member("command", *row.Input)
	case call.Action.ToolName == approval.ToolSQL:
		call.Parameters = wire.Member("query", *row.Input)
	default:
		return verdictRecord{}, fmt.Errorf("unknown tool %.40q: use shell or sql", row.Tool)
	}
	record := recordOf(k.judge(ctx, &call))
	record.ID = row.ID
	return record, nil
}

// idOf finds the id of a faulty line, if a lenient reader can.
func idOf(line []byte) json.RawMessage {
	var row struct {
		ID json.RawMessage `json:"id"`
	}
	if json.Unmarshal(line, &row) != nil || wire.Unmarshal(row.ID, new(any)) != nil {
		return json.RawMessage("null")
	}
	return row.ID
}
