package view

// coverage says whether "fermata undo" could take the call back, and what it could not.
func (b builder) coverage() []Line {
	c := b.r.Coverage
	if c == nil {
		return nil
	}
	verdict := "view.undo_all"
	switch {
	case !c.Files:
		verdict = "view.undo_none"
	case len(c.NotCovered) > 0:
		verdict = "view.undo_partly"
	}
	return append([]Line{b.line(Card, "view.can_undo", b.locale.Label(verdict))}, b.messages(Card, "view.not_covered", c.NotCovered...)...)
}
