package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/view"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// A palette colours text, if it is true. Colour never carries meaning alone.
type palette bool

func (a *app) palette(w io.Writer) palette {
	return palette(isTerminal(w) && a.getenv("NO_COLOR") == "" && a.getenv("TERM") != "dumb")
}

func (p palette) paint(code, s string) string {
	if !p {
		return s
	}
	return "\x1b[" + code + "m" + s + "\x1b[0m"
}

func (p palette) bold(s string) string { return p.paint("1", s) }
func (p palette) dim(s string) string  { return p.paint("2", s) }
func (p palette) warn(s string) string { return p.paint("33", s) }

func (p palette) risk(r approval.Risk) string {
	switch {
	case r >= approval.High:
		return p.paint("1;31", r.String())
	case r == approval.Medium:
		return p.warn(r.String())
	default:
		return p.paint("32", r.String())
	}
}

// oneLine shows all of s on one line, with nothing hidden.
func oneLine(s string) string { return redact.Line(s, math.MaxInt32) }

// span words a duration to the two units that matter.
func span(d time.Duration) string {
	s := int(max(d, 0).Round(time.Second) / time.Second)
	switch {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return strings.TrimSuffix(fmt.Sprintf("%dm %ds", s/60, s%60), " 0s")
	case s < 48*3600:
		return strings.TrimSuffix(fmt.Sprintf("%dh %dm", s/3600, s/60%60), " 0m")
	default:
		return strings.TrimSuffix(fmt.Sprintf("%dd %dh", s/86400, s/3600%24), " 0h")
	}
}

func stamp(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

// count words a number of things, given the singular of a regular noun.
func count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func jsonFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print JSON")
}

// printJSON prints v on one line or, on a terminal, indented.
func (a *app) printJSON(v any) error {
	data, err := wire.Marshal(v)
	if err != nil {
		return err
	}
	if isTerminal(a.stdout) {
		data = []byte(view.Indent(data))
	}
	_, err = fmt.Fprintf(a.stdout, "%s\n", redact.VisibleJSON(data))
	return err
}

// printResult prints v with text or, if asJSON is set, as JSON. It takes the error
// that came with v, and if there is one, only returns that.
func printResult[T any](a *app, v T, err error, asJSON bool, text func(T)) error {
	switch {
	case err != nil:
		return err
	case asJSON:
		return a.printJSON(v)
	}
	text(v)
	return nil
}

// A listing prints records as a table or, like the API, as {"items": […]}.
type listing[T any] struct {
	header string // the columns' names, with tabs between them
	row    func(T) []string
	empty  string // what to say when there are none
}

func (l listing[T]) print(a *app, items []T, asJSON bool) error {
	if asJSON {
		return a.printJSON(map[string][]T{"items": items})
	}
	if len(items) == 0 {
		fmt.Fprintln(a.stderr, l.empty)
		return nil
	}
	w := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, l.header)
	for _, item := range items {
		cells := l.row(item)
		for i, cell := range cells {
			if cells[i] = oneLine(cell); cell == "" {
				cells[i] = "-"
			}
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	return w.Flush()
}

// command completes cmd, which lists what the person gets from the gate with get.
func (l listing[T]) command(a *app, cmd *cobra.Command, get func(*client.Client, context.Context) ([]T, error)) *cobra.Command {
	asJSON := jsonFlag(cmd)
	cmd.Args = cobra.NoArgs
	cmd.RunE = a.asPerson(func(ctx context.Context, c *client.Client, _ []string) error {
		items, err := get(c, ctx)
		if err != nil {
			return err
		}
		return l.print(a, items, *asJSON)
	})
	return cmd
}

// A sheet lays out labelled text. Whatever it is given is made visible, and
// text of several lines gets a bar beside it, so that nothing an agent wrote
// can pass for a field of the sheet.
type sheet struct {
	bytes.Buffer
	palette
}

const labelWidth = 12

// field adds a line for each value that is not empty, with label on the first.
func (s *sheet) field(label string, values ...string) {
	for _, value := range values {
		if value == "" {
			continue
		}
		for i, line := range strings.Split(redact.Visible(value), "\n") {
			if i > 0 {
				line = s.dim("│ ") + line
			}
			s.styled(label, line)
			label = ""
		}
	}
}

// styled adds a line that the caller has already made safe.
func (s *sheet) styled(label, line string) {
	padding := strings.Repeat(" ", max(labelWidth-utf8.RuneCountInString(label), 1))
	fmt.Fprintf(s, "  %s%s%s\n", s.dim(label), padding, line)
}

// An enumeration is one of package approval's.
type enumeration interface {
	Names() []string
	UnmarshalText([]byte) error
}

// enumFlag adds a flag that takes, and completes, the values of an enumeration.
func enumFlag(cmd *cobra.Command, v enumeration, name, usage string) {
	cmd.Flags().Var(&enumValue{v, name}, name, usage+": "+strings.Join(v.Names(), ", "))
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(v.Names(), cobra.ShellCompDirectiveNoFileComp))
}

type enumValue struct {
	enumeration
	name string
}

func (e *enumValue) Set(text string) error { return e.UnmarshalText([]byte(text)) }
func (e *enumValue) Type() string          { return strings.ToUpper(e.name) }

func (e *enumValue) String() string {
	data, _ := wire.Marshal(e.enumeration) // an enumeration always encodes
	return strings.Trim(string(data), `"`)
}
