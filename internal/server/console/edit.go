package console

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/view"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// maxInputs is how many parameters get a box each. More are edited as one JSON text.
const maxInputs = 40

// An input is one box of the edit form. Values travel as text from the call to
// the box and back, so a number is never rounded.
type input struct {
	Name, Text string
	// JSON is false for a string that is edited as its own text.
	JSON bool
}

// Rows is the box's height where the browser cannot fit it to the text.
func (in input) Rows() int { return min(strings.Count(in.Text, "\n")+1+len(in.Text)/100, 24) }

func jsonInput(name string, raw []byte) input {
	return input{name, string(redact.VisibleJSON([]byte(view.Indent(raw)))), true}
}

// inputsOf gives the boxes for some parameters, or one without a name for all of them.
func inputsOf(parameters json.RawMessage, whole bool) (inputs []input, isWhole bool) {
	fields := view.Parameters(parameters)
	if whole || len(fields) == 0 || len(fields) > maxInputs {
		return []input{jsonInput("", parameters)}, true
	}
	for _, f := range fields {
		// A box would hide some characters and turn a CR into a line feed.
		if text := f.Text(); f.IsString() && redact.Visible(text) == text {
			inputs = append(inputs, input{Name: f.Name, Text: text})
		} else {
			inputs = append(inputs, jsonInput(f.Name, f.Value))
		}
	}
	return inputs, false
}

// parametersOf puts boxes together again.
func parametersOf(inputs []input, whole bool) (json.RawMessage, error) {
	var members [][]byte
	for _, in := range inputs {
		name, _ := wire.Marshal(in.Name) // a string always encodes
		value := []byte(in.Text)
		if !in.JSON {
			value, _ = wire.Marshal(in.Text)
		} else if err := wire.Strict(value, new(json.RawMessage)); err != nil {
			return nil, approval.ErrInvalid.Errorf("%s: %v", strings.TrimSpace("parameters "+in.Name), err)
		}
		if whole {
			return value, nil
		}
		members = append(members, fmt.Appendf(nil, "%s:%s", name, value))
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
}

type editView struct {
	*approval.Request
	Inputs []input
	Whole  bool
	Draft  string
	// Overtaken is what the reader had typed into the boxes of an earlier revision.
	Overtaken []string
}

// HasSecret reports whether any box holds a mask.
func (e editView) HasSecret() bool { return bytes.Contains(e.Parameters, []byte(redact.Mask)) }

func (v *visit) renderEditor(page editView) error {
	if v.url = requestPage(page.ID) + "/edit"; page.Whole {
		v.url += "?as=json"
	}
	return v.render("edit", "edit.title", page, page.ShortID())
}

func (c *console) editView(v *visit) (editView, error) {
	r, err := v.aboutRequest()
	page := editView{Request: &r, Draft: v.field("reason")}
	page.Inputs, page.Whole = inputsOf(r.Parameters, v.query("as") == "json")
	return page, err
}

func (c *console) editor(v *visit) error {
	page, err := c.editView(v)
	if err != nil {
		return err
	}
	if page.State != approval.Pending {
		return v.redirect(requestPage(page.ID))
	}
	return v.renderEditor(page)
}

// edit makes a new revision and casts no vote: the person first sees what
// changed, and what the gate makes of it. The button "reshape" saves nothing,
// and shows what was typed as one JSON text.
func (c *console) edit(v *visit) error {
	page, err := c.editView(v)
	if err != nil {
		return err
	}
	d := approval.Decision{Decision: approval.Modify, Reason: page.Draft}
	if d.Revision, err = v.shownRevision(); err != nil {
		return err
	}
	reshape := v.field("reshape") != ""
	if reshape && page.State != approval.Pending {
		return v.redirect(requestPage(page.ID))
	}
	if d.Revision != page.Revision { // the boxes were another revision's
		for i := 0; v.r.PostForm.Has(fmt.Sprint("p", i)); i++ {
			page.Overtaken = append(page.Overtaken, v.field(fmt.Sprint("p", i)))
		}
		v.explain(approval.ErrStaleRevision.Errorf("request %s is now at revision %d", page.ShortID(), page.Revision))
		return v.renderEditor(page)
	}
	for i := range page.Inputs {
		page.Inputs[i].Text = v.field(fmt.Sprint("p", i))
	}
	var r approval.Request
	if d.Parameters, err = parametersOf(page.Inputs, page.Whole); len(d.Parameters) > wire.MaxBody {
		err = approval.ErrTooLarge.Errorf("the parameters are larger than %d MiB", wire.MaxBody>>20)
	}
	if err == nil && reshape {
		page.Inputs, page.Whole = inputsOf(d.Parameters, true)
		return v.renderEditor(page)
	} else if err == nil {
		r, err = c.Gate.Decide(v.ctx, v.caller, page.ID, d)
	}
	switch {
	case err != nil:
		v.explain(err)
		return v.renderEditor(page)
	case r.Revision == d.Revision:
		return v.finish(requestPage(r.ID), nil, "done.unchanged")
	}
	return v.finish(requestPage(r.ID), nil, "done.edited")
}
