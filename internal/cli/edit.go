package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/shell"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/view"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// byteOrderMark is what some editors put before a file's text.
const byteOrderMark = "\uFEFF"

func (a *app) editCommand() *cobra.Command {
	d := approval.Decision{Decision: approval.Modify}
	cmd := &cobra.Command{
		Use:   "edit ID",
		Short: "Change a held call's parameters",
		Long: `Change a held call's parameters, in $VISUAL or $EDITOR or with flags.

The edit is a new revision: it is judged again, and earlier approvals no longer
count. A masked secret keeps its value as long as its string is left unchanged.`,
		Example: `  fermata edit 3f9c --set command='rm -rf build/cache' --approve
  fermata edit 3f9c --set limit=10 --set 'cc:=["ana@example.com"]'`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeIDs(approval.Pending),
	}
	sets := cmd.Flags().StringArray("set", nil, "change a parameter: `NAME=VALUE` keeps its type, NAME:=JSON sets or adds any")
	whole := cmd.Flags().String("parameters", "", "replace all the parameters with this `JSON` object")
	cmd.MarkFlagsMutuallyExclusive("set", "parameters")
	approve := cmd.Flags().Bool("approve", false, "approve the edited call as well")
	approvalFlags(cmd, &d)
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.asPerson(func(ctx context.Context, c *client.Client, args []string) error {
		if *approve {
			d.Decision = approval.Approve
		} else if d.Scope != "" {
			return usageErrorf("--scope needs --approve")
		}
		r, err := c.Get(ctx, args[0])
		if err != nil {
			return err
		}
		if r.State != approval.Pending {
			return fmt.Errorf("request %s is %s, and only a pending one can be edited", r.ShortID(), r.State)
		}
		// --set is the one way to edit without seeing the other parameters.
		if len(*sets) > 0 && *approve {
			if err := a.nameRevision(ctx, c, r, &d); err != nil {
				return err
			}
		}
		d.Revision = cmp.Or(d.Revision, r.Revision)
		send := func(parameters json.RawMessage) error {
			if err := checkEdit(parameters, r.Parameters); err != nil {
				return err
			}
			d.Parameters = parameters
			return a.decide(ctx, c, r, d, *asJSON)
		}
		switch {
		case cmd.Flags().Changed("parameters"):
			return send(json.RawMessage(*whole))
		case len(*sets) == 0:
			return a.inEditor(ctx, r.Parameters, send)
		}
		parameters := r.Parameters
		for _, set := range *sets {
			name, value, ok := strings.Cut(set, "=")
			if !ok {
				return usageErrorf("--set %q is not NAME=VALUE", set)
			}
			if parameters, err = setParameter(parameters, name, value); err != nil {
				return err
			}
		}
		return send(parameters)
	})
	return cmd
}

var errUnchanged = errors.New("the parameters are unchanged, so nothing was decided")

func checkEdit(edited, original json.RawMessage) error {
	var members map[string]json.RawMessage
	if err := wire.Strict(edited, &members); err != nil || members == nil {
		return fmt.Errorf("the parameters must be a JSON object: %w", cmp.Or(err, errors.New("found null")))
	}
	after, _ := wire.Canonical(edited)
	if before, _ := wire.Canonical(original); bytes.Equal(before, after) {
		return errUnchanged
	}
	return nil
}

// setParameter changes one member of object; dots in name lead into nested
// objects. A name that ends in a colon takes JSON and may be new. Any other
// must exist, so that a typo cannot approve the original call.
func setParameter(object json.RawMessage, name, value string) (json.RawMessage, error) {
	var members map[string]json.RawMessage
	if wire.Unmarshal(object, &members) != nil || members == nil {
		return nil, fmt.Errorf("cannot set %q inside what is not an object", name)
	}
	key, raw := strings.CutSuffix(name, ":")
	old, exists := members[key]
	outer, inner, dotted := strings.Cut(name, ".")
	var err error
	switch isText := (view.Parameter{Value: old}).IsString(); {
	case !exists && dotted && members[outer] != nil:
		members[outer], err = setParameter(members[outer], inner, value)
	case !exists && !raw:
		err = fmt.Errorf("there is no parameter %q, only %q; add one with --set '%s:=JSON'", key, slices.Sorted(maps.Keys(members)), key)
	case isText && !raw:
		members[key], err = wire.Marshal(value)
	case !json.Valid([]byte(value)):
		err = fmt.Errorf("the value of %q must be JSON, and %q is not", key, value)
	default:
		members[key] = json.RawMessage(value)
	}
	if err != nil {
		return nil, err
	}
	return wire.Marshal(members)
}

// inEditor lets the person edit parameters and passes the result to send. If
// that fails, the file stays, so that their work is not lost.
func (a *app) inEditor(ctx context.Context, parameters json.RawMessage, send func(json.RawMessage) error) error {
	editor, err := a.editor()
	if err != nil {
		return err
	}
	f, err := os.CreateTemp("", "fermata-edit-*.json")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(f, "%s\n", redact.VisibleJSON([]byte(view.Indent(parameters))))
	if err = errors.Join(err, f.Close()); err == nil {
		run := exec.CommandContext(ctx, editor[0], append(editor[1:], f.Name())...)
		run.Stdin, run.Stdout, run.Stderr = a.stdin, a.stdout, a.stderr
		err = run.Run()
	}
	if err != nil {
		os.Remove(f.Name())
		return fmt.Errorf("nothing was decided: running %s: %w", editor[0], err)
	}
	edited, err := os.ReadFile(f.Name())
	if err != nil {
		return err
	}
	if err = send(bytes.TrimPrefix(edited, []byte(byteOrderMark))); err != nil && !errors.Is(err, errUnchanged) {
		return fmt.Errorf("%w\nYour edit is kept in %s", err, f.Name())
	}
	os.Remove(f.Name())
	return err
}

func (a *app) editor() ([]string, error) {
	switch name := cmp.Or(a.getenv("VISUAL"), a.getenv("EDITOR")); {
	case name != "":
		if _, err := exec.LookPath(name); err == nil {
			return []string{name}, nil // perhaps a path with spaces or backslashes
		}
		words, err := shell.Fields(name, a.getenv)
		if err != nil || len(words) == 0 {
			return nil, fmt.Errorf("the editor %q is not a command", name)
		}
		return words, nil
	case !isTerminal(a.stdin):
		return nil, usageErrorf("there is no terminal to edit in: use --set or --parameters, or set EDITOR")
	case runtime.GOOS == "windows":
		return []string{"notepad"}, nil
	default:
		return []string{"vi"}, nil
	}
}
