// Package mail sends cards over SMTP, as plain text. A mail decides nothing:
// its link leads to a page that needs sign-in, so a scanner can follow it freely.
package mail

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/mail"
	"net/textproto"
	"strconv"

	gomail "github.com/wneessen/go-mail"

	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel"
)

// Kind describes the channel.
func Kind() channel.Kind {
	return channel.Kind{Type: "mail", Rooms: "Addresses that get every card", Open: open, Keys: []channel.Key{
		{Name: "host", Ask: "The SMTP server's name", Required: true},
		{Name: "port", Ask: "Its port (587 if empty)"},
		{Name: "from", Ask: "The sender's address", Required: true},
		{Name: "username", Ask: "The user name, if it needs one"},
		{Name: "password", Ask: "The password", Secret: true},
		{Name: "tls"},
	}}
}

type service struct {
	host, from string
	options    []gomail.Option
}

func open(s channel.Settings) (channel.Service, error) {
	host := s.Keys["host"]
	port, err := strconv.ParseUint(cmp.Or(s.Keys["port"], "587"), 10, 16)
	if err != nil || port == 0 {
		return nil, wire.FieldErrorf("/port", "is not a port")
	}
	if _, err := mail.ParseAddress(s.Keys["from"]); err != nil {
		return nil, wire.FieldErrorf("/from", "is not an e-mail address")
	}
	usual := "starttls"
	if port == 465 {
		usual = "implicit"
	} else if host == "localhost" || net.ParseIP(host).IsLoopback() {
		usual = "none"
	}
	options := []gomail.Option{gomail.WithPort(int(port))}
	auth := gomail.SMTPAuthAutoDiscover
	switch cmp.Or(s.Keys["tls"], usual) {
	case "starttls":
		options = append(options, gomail.WithTLSPolicy(gomail.TLSMandatory))
	case "implicit":
		options = append(options, gomail.WithSSL())
	case "none":
		options, auth = append(options, gomail.WithTLSPolicy(gomail.NoTLS)), gomail.SMTPAuthPlain // refused unless the server is this machine
	default:
		return nil, wire.FieldErrorf("/tls", "use starttls, implicit or none")
	}
	if name := s.Keys["username"]; name != "" {
		options = append(options, gomail.WithSMTPAuth(auth), gomail.WithUsername(name), gomail.WithPassword(s.Keys["password"]))
	}
	return &service{host, s.Keys["from"], options}, nil
}

func (*service) Traits() channel.Traits {
	return channel.Traits{Call: 64 << 10, Facts: 8 << 10, Mail: true}
}

func (s *service) Send(ctx context.Context, to channel.Address, c channel.Card) (string, error) {
	m, id := gomail.NewMsg(gomail.WithNoDefaultUserAgent()), c.Key+"@fermata.invalid"
	if err := errors.Join(m.From(s.from), m.To(cmp.Or(to.Room, to.Account))); err != nil {
		return "", channel.Permanentf("%w", err)
	}
	m.Subject("[Fermata] " + c.Title)
	m.SetMessageIDWithValue(id)
	m.SetGenHeader("Auto-Submitted", "auto-generated")
	if c.Follows != "" {
		m.SetGenHeader(gomail.HeaderInReplyTo, "<"+c.Follows+">")
		m.SetGenHeader(gomail.HeaderReferences, "<"+c.Follows+">")
	}
	m.SetBodyString(gomail.TypeTextPlain, c.Text()+"\n")

	// The library obeys the context only while it dials, so the rest runs in a goroutine that can be abandoned.
	sent := make(chan error, 1)
	go func() {
		client, err := gomail.NewClient(s.host, s.options...)
		if err == nil {
			err = client.DialAndSendWithContext(ctx, m)
		}
		sent <- err
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case err := <-sent:
		if err == nil || m.IsDelivered() {
			return id, nil
		}
		return "", &channel.Failure{Err: err, Permanent: replyCode(err) >= 500}
	}
}

func replyCode(err error) int {
	if e, ok := errors.AsType[*gomail.SendError](err); ok {
		return e.ErrorCode()
	} else if e, ok := errors.AsType[*textproto.Error](err); ok {
		return e.Code
	}
	return 0
}
