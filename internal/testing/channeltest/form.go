package channeltest

import (
	"slices"
	"strconv"
	"time"
)

// A Form is an instance in an approval system. Each fake reports it in its own words.
type Form struct {
	Ref, Key, Submitter, Text string
	Approvers                 []string
	Opened                    time.Time
	Status                    Status
	Steps                     []Step
}

// Status is how a form, or one person's step on it, stands.
type Status int

// The values of [Status].
const (
	Running Status = iota
	Agreed
	Refused
	Withdrawn
	Transferred
	// Added brings in a co-signer.
	Added
)

// A Step is one person's act on a form.
type Step struct {
	By          string
	Status      Status
	To, Comment string
	// Automatic is true if the template took the step in the person's name.
	Automatic bool
}

// Open adds a form.
func (f *Fake) Open(form Form, approvers []JSON) string {
	form.Ref, form.Opened = "20260000"+strconv.Itoa(len(f.Forms)+1), f.Now()
	for _, a := range approvers {
		form.Approvers = append(form.Approvers, a.Text(""))
	}
	f.Forms = append(f.Forms, &form)
	return form.Ref
}

// Form returns the form with a ref or a key, or nil.
func (f *Fake) Form(id string) *Form {
	if i := slices.IndexFunc(f.Forms, func(form *Form) bool { return form.Ref == id || form.Key == id && id != "" }); i >= 0 {
		return f.Forms[i]
	}
	return nil
}

// Refs returns the refs of all the forms.
func (f *Fake) Refs() (refs []string) {
	for _, form := range f.Forms {
		refs = append(refs, form.Ref)
	}
	return refs
}

// Tasks returns everyone whom the form has been put to, in order, with what they did.
func (form *Form) Tasks() (tasks []Step) {
	people := slices.Clone(form.Approvers)
	for _, s := range form.Steps {
		if s.To != "" {
			people = append(people, s.To)
		}
	}
	for _, person := range people {
		task := Step{By: person}
		if i := slices.IndexFunc(form.Steps, func(s Step) bool { return s.By == person && s.Status != Added }); i >= 0 {
			task = form.Steps[i]
		}
		tasks = append(tasks, task)
	}
	return tasks
}
