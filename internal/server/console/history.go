package console

func (c *console) historySection() section {
	return section{name: "history", home: "/history", routes: routes{"GET /history": c.history}}
}

func (c *console) deadLetterSection() section {
	return section{name: "dead-letters", home: "/dead-letters", routes: routes{"GET /dead-letters": c.deadLetters}}
}

type listView struct {
	Filter filter
	Rows   []row
	Pager  pager
}

func (c *console) history(v *visit) error {
	f, err := v.filter()
	if f.Held = v.query("state") == "held"; err == nil && !f.Held {
		err = choose(&f.State, v.query("state"))
	}
	if err != nil {
		return err
	}
	page, err := c.dashboard.Search(v.ctx, v.caller, f.Query, v.paging())
	if err != nil {
		return err
	}
	return v.render("history", "nav.history", listView{f, v.rows(page.Items), v.pager(page.Next)})
}

func (c *console) deadLetters(v *visit) error {
	page, err := c.gate.DeadLetters(v.ctx, v.caller, v.paging())
	if err != nil {
		return err
	}
	return v.render("dead-letters", "nav.dead-letters", listView{Rows: v.rows(page.Items), Pager: v.pager(page.Next)})
}
