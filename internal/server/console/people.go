package console

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/server/gate"
)

func memberPage(name string) string { return "/people/" + url.PathEscape(name) }

// members lists the principals that keep accepts.
func (v *visit) members(keep func(approval.Member) bool) (members []approval.Member, err error) {
	for p := (gate.Paging{Limit: gate.MaxPage}); ; {
		page, err := v.c.Identity.Principals(v.ctx, v.caller, p)
		members = append(members, slices.DeleteFunc(page.Items, func(m approval.Member) bool { return !keep(m) })...)
		if p.Cursor = page.Next; err != nil || page.Next == "" {
			return members, err
		}
	}
}

func isAgent(m approval.Member) bool { return !m.Person() }

// colleagues names the people with access, but for one.
func (v *visit) colleagues(except string) (names []string, err error) {
	members, err := v.members(func(m approval.Member) bool { return m.Person() && m.RevokedAt.IsZero() && m.Name != except })
	for _, m := range members {
		names = append(names, m.Name)
	}
	return names, err
}

// A memberForm is what the template "member-fields" shows.
type memberForm struct {
	approval.Member
	// Others are the people who could own this agent, or succeed this person.
	Others []string
	// Grants counts the grants in force that this person gave.
	Grants int
}

func (c *console) people(v *visit) (err error) {
	var page struct {
		People, Agents      []approval.Member
		NewPerson, NewAgent memberForm
	}
	page.NewPerson.Role, page.NewAgent.Role, page.NewAgent.Owner = approval.RoleApprover, approval.RoleAgent, v.me().Name
	if page.People, err = v.members(approval.Member.Person); err != nil {
		return err
	}
	if page.Agents, err = v.members(isAgent); err != nil {
		return err
	}
	if page.NewAgent.Others, err = v.colleagues(""); err != nil {
		return err
	}
	return v.render("people", "nav.people", page)
}

// named returns the principal that the path names.
func (v *visit) named() (approval.Member, error) {
	found, err := v.members(func(m approval.Member) bool { return m.Name == v.id() })
	if err != nil || len(found) == 0 {
		return approval.Member{}, cmp.Or(err, notFound(v))
	}
	return found[0], nil
}

func (c *console) member(v *visit) (err error) {
	var page memberForm
	if page.Member, err = v.named(); err != nil {
		return err
	}
	if page.Others, err = v.colleagues(page.Name); err != nil {
		return err
	}
	if page.Owner != "" && !slices.Contains(page.Others, page.Owner) {
		page.Others = append(page.Others, page.Owner) // or saving would drop an owner who has left
	}
	if v.me().Role == approval.RoleAdmin && page.Person() {
		// All of a person's grants end if they stop deciding.
		if page.Grants, err = c.Identity.GrantsEndedBy(v.ctx, v.caller, approval.Principal{Name: page.Name, Role: approval.RoleAuditor}); err != nil {
			return err
		}
	}
	return v.render("member", "nav.people", page)
}

// describe reads the form into p. What the form has no field for stays.
func (v *visit) describe(p *approval.Principal) error {
	list := func(field string) []string {
		return slices.Collect(strings.FieldsFuncSeq(v.field(field), func(r rune) bool { return strings.ContainsRune(", ，、", r) }))
	}
	if p.Groups = list("groups"); v.r.PostForm.Has("teams") {
		p.Teams = list("teams")
	}
	if err := choose(&p.Role, v.field("role")); err != nil || p.Person() {
		p.Email = strings.TrimSpace(v.field("email"))
		return err
	}
	p.Owner, p.Environment = v.field("owner"), 0
	return choose(&p.Environment, v.field("environment"))
}

func (c *console) addMember(v *visit) error {
	m := approval.Member{Principal: approval.Principal{Name: strings.TrimSpace(v.field("name"))}}
	v.subject = m.Name
	err := v.describe(&m.Principal)
	if err == nil {
		m, err = c.Identity.AddPrincipal(v.ctx, v.caller, m.Principal)
	}
	switch {
	case err != nil:
		return v.finish("/people", err, "")
	case m.Person():
		return c.invite(v, m.Name)
	}
	return v.showSecret(secretView{Name: m.Name, Secret: m.Token})
}

func (c *console) updateMember(v *visit) error {
	m, err := v.named()
	if err != nil {
		return err
	}
	v.subject = m.Name
	var ending int
	if err = v.describe(&m.Principal); err == nil {
		ending, err = c.Identity.GrantsEndedBy(v.ctx, v.caller, m.Principal)
	}
	if ending > 0 && v.field("confirmed") == "" {
		return v.confirm(v.locale.Label("people.change_sure", m.Name, strconv.Itoa(ending)))
	}
	if err == nil {
		_, err = c.Identity.UpdatePrincipal(v.ctx, v.caller, m.Name, m.Principal)
	}
	if err == nil && ending > 0 {
		return v.finish(memberPage(m.Name), nil, "people.saved_ended", strconv.Itoa(ending))
	}
	return v.finish(memberPage(m.Name), err, "people.saved")
}

// A secretView shows a token or, if it expires, a link.
type secretView struct {
	Name, Secret string
	Expires      time.Time
}

// showSecret gives the page an address, so that loading it again never makes another secret.
func (v *visit) showSecret(page secretView) error {
	title := "people.token_title"
	if v.url = memberPage(page.Name) + "/secret"; !page.Expires.IsZero() {
		title, v.url = "people.link_title", v.url+"?expires="+strconv.FormatInt(page.Expires.Unix(), 10)
	}
	return v.render("secret", title, page, page.Name)
}

// blankSecret is the secret's page without the secret, which only the tab that
// was given it can put back. It needs no session, because replacing one's own token ends that.
func (c *console) blankSecret(v *visit) error {
	_ = v.identify() // a session only adds the menu
	page := secretView{Name: v.id()}
	if expires, err := strconv.ParseInt(v.query("expires"), 10, 64); err == nil {
		page.Expires = time.Unix(expires, 0)
	}
	return v.showSecret(page)
}

func (c *console) invite(v *visit, name string) error {
	v.subject = name
	link, err := c.Identity.SignInLink(v.ctx, v.caller, approval.LinkOrder{Name: name})
	if err != nil {
		return err
	}
	return v.showSecret(secretView{link.Name, link.URL, link.ExpiresAt})
}

func (c *console) rotate(v *visit) error {
	v.subject = v.id()
	m, err := c.Identity.RotateToken(v.ctx, v.caller, v.id())
	if err != nil {
		return err
	}
	return v.showSecret(secretView{Name: m.Name, Secret: m.Token})
}

func (c *console) dismiss(v *visit) (err error) {
	v.subject = v.id()
	if successor := v.field("successor"); successor != "" {
		_, err = c.Identity.Offboard(v.ctx, v.caller, v.id(), approval.Offboarding{Successor: successor})
	} else {
		_, err = c.Identity.Revoke(v.ctx, v.caller, v.id())
	}
	return v.finish(memberPage(v.id()), err, "people.dismissed")
}
