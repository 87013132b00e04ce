package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/view"
)

// A prompt takes decisions a line at a time, from a terminal or a pipe.
type prompt struct {
	*app
	client *client.Client
	in     *bufio.Reader
	// reading carries the line that is being read. A read cannot be called
	// off, so one that outlives its question is handed to the next.
	reading chan typedLine
	// typed is true if a person types the answers, and false if they come from a pipe.
	typed bool
}

type typedLine struct {
	text string
	err  error
}

// errSettled ends a question about a request that is no longer pending.
var errSettled = errors.New("the request was settled elsewhere")

func (a *app) newPrompt(c *client.Client) *prompt {
	return &prompt{app: a, client: c, in: bufio.NewReader(a.stdin), typed: isTerminal(a.stdin)}
}

// decide shows a pending request and asks about it until the person has voted,
// or it is settled some other way, and returns it as it then stands. Only a
// plain yes approves. The error is [io.EOF] if the input ends first.
func (p *prompt) decide(ctx context.Context, r *approval.Request) (*approval.Request, error) {
	id := r.ID
	asking, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		if _, err := p.client.Wait(asking, id); err == nil {
			stop(errSettled)
		}
	}()
	for shown := 0; r.State == approval.Pending; {
		if shown != r.Revision {
			shown = r.Revision
			p.describe(p.stdout, r)
		}
		d, err := p.decision(asking, r)
		if errors.Is(err, errSettled) {
			return p.client.Get(ctx, id)
		} else if err != nil {
			return r, err
		}
		next, err := p.client.Decide(ctx, id, d)
		if _, refused := errors.AsType[*approval.Problem](err); refused {
			fmt.Fprintln(p.stdout, p.palette(p.stdout).warn(oneLine(err.Error())))
			next, err = p.client.Get(ctx, id)
		} else if err == nil && d.Decision != approval.Modify {
			return next, nil
		}
		if err != nil {
			return r, err
		}
		r = next
	}
	return r, nil
}

// decision asks until it has a whole answer about this revision of r.
func (p *prompt) decision(ctx context.Context, r *approval.Request) (approval.Decision, error) {
	d := approval.Decision{Revision: r.Revision}
	for {
		line, err := p.verdict(ctx, "\nApprove? yes, no, skip or modify [y/n/s/m] ")
		if err != nil {
			return d, err
		}
		word, rest, _ := strings.Cut(line, " ")
		switch rest = strings.TrimSpace(rest); strings.ToLower(word) {
		case "y", "yes":
			if rest == "" { // "yes, but…" is no approval
				d.Decision, d.Scope = approval.Approve, approval.Once
				return d, nil
			}
		case "n", "no":
			if d.Decision, d.Reason = approval.Reject, rest; rest == "" {
				if d.Reason, err = p.line(ctx, "Tell the agent why (optional): "); errors.Is(err, io.EOF) {
					err = nil
				}
			}
			return d, err
		case "s", "skip":
			d.Decision, d.Reason = approval.Skip, rest
			return d, nil
		case "m", "modify":
			parameters, err := p.edit(ctx, r.Parameters)
			if parameters != nil || err != nil {
				d.Decision, d.Parameters = approval.Modify, parameters
				return d, err
			}
		}
	}
}

// edit asks for the call's main parameter anew, or for all of them as JSON. It
// returns nil if there is no usable change.
func (p *prompt) edit(ctx context.Context, parameters json.RawMessage) (json.RawMessage, error) {
	name, what := "", "parameters, as JSON"
	if all := view.Parameters(parameters); len(all) > 0 && all[0].Main {
		name, what = all[0].Name, all[0].Name
	}
	line, err := p.line(ctx, "New "+what+" (empty to go back): ")
	if line == "" || err != nil {
		return nil, err
	}
	edited := json.RawMessage(line)
	if name != "" {
		if edited, err = setParameter(parameters, name, line); err != nil {
			return nil, err
		}
	}
	if err := checkEdit(edited, parameters); err != nil {
		fmt.Fprintln(p.stdout, oneLine(err.Error()))
		return nil, nil
	}
	return edited, nil
}

// readingTime is the least time in which a person could read a question and answer it.
const readingTime = 500 * time.Millisecond

// verdict is [prompt.line] for a question that decides something. It passes over
// a line that was typed ahead, or that was begun for an earlier question.
func (p *prompt) verdict(ctx context.Context, question string) (string, error) {
	for {
		asked, begunEarlier := time.Now(), p.reading != nil
		line, err := p.line(ctx, question)
		if err != nil || !p.typed || !begunEarlier && time.Since(asked) >= readingTime {
			return line, err
		}
		fmt.Fprintln(p.stdout, "That may have been typed for an earlier question, so it did nothing. Answer again.")
	}
}

// line asks a question and returns the answer, trimmed.
func (p *prompt) line(ctx context.Context, question string) (string, error) {
	fmt.Fprint(p.stdout, question)
	if p.reading == nil {
		reading := make(chan typedLine, 1)
		p.reading = reading
		go func() {
			text, err := p.in.ReadString('\n')
			if text != "" {
				err = nil // a last line needs no line end
			}
			reading <- typedLine{strings.TrimSpace(strings.TrimPrefix(text, byteOrderMark)), err}
		}()
	}
	select {
	case <-ctx.Done():
		fmt.Fprintln(p.stdout)
		return "", context.Cause(ctx)
	case l := <-p.reading:
		p.reading = nil
		if l.err != nil || !isTerminal(p.stdin) {
			fmt.Fprintln(p.stdout, oneLine(l.text)) // as a terminal would have echoed it
		}
		return l.text, l.err
	}
}
