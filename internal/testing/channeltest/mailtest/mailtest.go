// Package mailtest runs a real SMTP server on loopback.
package mailtest

import (
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"strings"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	ct "github.com/fermata-gate/fermata/internal/testing/channeltest"
)

const password = "smtp" + ct.Secret

// New starts a server that needs a password. A message's text starts with its subject and In-Reply-To.
func New(t testing.TB) *ct.Fake {
	f := ct.New(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &session{fake: f}, nil }))
	server.AllowInsecureAuth, server.MaxLineLength = true, 1000
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	f.Settings = fmt.Sprintf("type: mail, host: 127.0.0.1, port: %d, from: gate@example.com, username: gate, password: %s", listener.Addr().(*net.TCPAddr).Port, password)
	return f
}

type session struct {
	fake  *ct.Fake
	known bool
	to    string
}

func (*session) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, _, given string) error {
		if s.known = given == password; !s.known {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (s *session) Mail(string, *smtp.MailOptions) error {
	switch fault := s.fake.Fault(); {
	case !s.known:
		return smtp.ErrAuthRequired
	case fault == ct.Refusing:
		return &smtp.SMTPError{Code: 550, Message: "no mail from the holder of " + password}
	case fault == ct.Hanging:
		<-s.fake.T.Context().Done()
		return errors.New("too late")
	case fault != ct.Healthy:
		return &smtp.SMTPError{Code: 451, Message: "try again later"}
	}
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.to = to
	return nil
}

func (s *session) Data(r io.Reader) error {
	m, err := mail.ReadMessage(r)
	if err != nil {
		return err
	}
	subject, _ := new(mime.WordDecoder).DecodeHeader(m.Header.Get("Subject"))
	body, err := io.ReadAll(quotedprintable.NewReader(m.Body))
	shown := ct.Message{Ref: m.Header.Get("Message-Id"), To: s.to, Text: subject + "\n" + m.Header.Get("In-Reply-To") + "\n" + string(body)}
	if !strings.HasPrefix(m.Header.Get("Content-Type"), "text/plain") {
		shown.Markup = shown.Text
	}
	s.fake.With(func() { s.fake.Add(shown) })
	return err
}

func (*session) Reset() {}

func (*session) Logout() error { return nil }
