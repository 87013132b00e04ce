package postgres

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/fermata-gate/fermata/internal/core/risk/sql"
)

const (
	// maxKept bounds the statements and portals of a session.
	maxKept = 16 << 20
	// unnamedPortal is the server's name for the client's unnamed portal, which the door's own commands would replace.
	unnamedPortal = "fermata_portal"
)

// A statement is one that the client has prepared. The server has seen it only to describe it.
type statement struct {
	text    string
	types   []uint32
	columns []pgproto3.FieldDescription
	size    int
}

// A portal is a statement with its values. The server learns of it when it is executed.
type portal struct {
	execution
	text string
	size int
	// started is true once it has been executed, and open if the server has it under a name.
	started, open bool
}

// keep counts memory that a statement or a portal will take.
func (s *session) keep(size int) error {
	if s.kept+size > maxKept {
		return sqlError(limitExceeded, "A session's prepared statements and portals may take %d MiB at most. Close some.", maxKept>>20)
	}
	s.kept += size
	return nil
}

func (s *session) forgetStatement(name string) {
	if st := s.statements[name]; st != nil {
		s.kept -= st.size
		delete(s.statements, name)
	}
}

func (s *session) forgetPortal(name string) {
	if p := s.portals[name]; p != nil {
		s.kept -= p.size
		delete(s.portals, name)
	}
}

// deallocate carries out a DEALLOCATE of a statement that the door keeps, and reports whether st was one.
func (s *session) deallocate(st step) bool {
	own := st.Verb == "deallocate" && st.Name != "" && s.statements[st.Name] != nil
	if own {
		s.forgetStatement(st.Name)
	}
	return own
}

// deallocateAll forgets the named statements, as the server has just done with its own.
func (s *session) deallocateAll() {
	for name := range s.statements {
		if name != "" {
			s.forgetStatement(name)
		}
	}
}

// examine has the server describe a statement, without running it. Even that
// can call a function, such as the check of a domain, so it is guarded.
func (s *session) examine(ctx context.Context, st step, types []uint32) (*statement, error) {
	found := &statement{}
	x := exchange{
		messages: []pgproto3.FrontendMessage{&pgproto3.Parse{Query: st.Text, ParameterOIDs: types}, &pgproto3.Describe{ObjectType: 'S'}},
		handle: func(r reply) (last bool, err error) {
			var parameters pgproto3.ParameterDescription
			var row pgproto3.RowDescription
			switch r.kind {
			case 't':
				err = r.decode(&parameters)
				found.types = parameters.ParameterOIDs
			case 'T':
				err = r.decode(&row)
				found.columns = row.Fields
			default:
				err = r.discard()
			}
			found.size += 3 * r.size // decoded, it is larger
			return r.kind != 't', err
		},
	}
	if !st.inert {
		x = s.guard(x, false)
	}
	return found, s.exchange(ctx, x)
}

func (s *session) parse(ctx context.Context, m *pgproto3.Parse) (err error) {
	if m.Name != "" && s.statements[m.Name] != nil {
		return sqlError(duplicateStatement, "prepared statement %q already exists", m.Name)
	}
	s.forgetStatement(m.Name)
	st := &statement{types: m.ParameterOIDs}
	switch parts := sql.Split(m.Query); {
	case !utf8.ValidString(m.Query):
		return sqlError(badEncoding, `invalid byte sequence for encoding "UTF8"`)
	case len(parts) > 1:
		return sqlError(syntaxError, "cannot insert multiple commands into a prepared statement")
	case len(parts) == 1:
		if st, err = s.examine(ctx, step{Part: parts[0], inert: isInert(parts[0])}, m.ParameterOIDs); err != nil {
			return err
		}
	}
	st.text = m.Query
	st.size += len(m.Name) + len(m.Query) + 4*len(st.types) + overhead
	if err := s.keep(st.size); err != nil {
		return err
	}
	s.statements[m.Name] = st
	s.client.send(&pgproto3.ParseComplete{})
	return nil
}

func (s *session) statement(name string) (*statement, error) {
	if st := s.statements[name]; st != nil {
		return st, nil
	}
	return nil, sqlError(noSuchStatement, "prepared statement %q does not exist", name)
}

func (s *session) bind(ctx context.Context, m *pgproto3.Bind) error {
	name := m.DestinationPortal
	st, err := s.statement(m.PreparedStatement)
	switch {
	case err != nil:
		return err
	case name != "" && s.portals[name] != nil:
		return sqlError(duplicatePortal, "portal %q already exists", name)
	case len(m.Parameters) != len(st.types):
		return sqlError(protocolViolation, "bind message supplies %d parameters, but prepared statement %q requires %d", len(m.Parameters), m.PreparedStatement, len(st.types))
	case !validFormats(m.ParameterFormatCodes, len(m.Parameters)), len(st.columns) > 0 && !validFormats(m.ResultFormatCodes, len(st.columns)):
		return sqlError(protocolViolation, "bind message has formats that do not fit its parameters or its result")
	}
	if old := s.portals[name]; old != nil && old.open {
		if err := s.closePortal(ctx, name); err != nil {
			return err
		}
	}
	s.forgetPortal(name)
	p := &portal{
		execution: execution{portal: name, types: st.types, columns: st.columns, bind: *m},
		text:      st.text, size: st.size + len(name) + 2*len(m.ResultFormatCodes),
	}
	p.bind.DestinationPortal, p.bind.PreparedStatement = "", ""
	for _, v := range m.Parameters {
		p.size += len(v) + 32
	}
	if err := s.keep(p.size); err != nil {
		return err
	}
	s.portals[name] = p
	s.client.send(&pgproto3.BindComplete{})
	return nil
}

func validFormats(formats []int16, items int) bool {
	return (len(formats) < 2 || len(formats) == items) && !slices.ContainsFunc(formats, func(f int16) bool { return f != 0 && f != 1 })
}

func (s *session) describe(ctx context.Context, m *pgproto3.Describe) error {
	p := s.portals[m.Name]
	switch {
	case m.ObjectType == 'S':
		st, err := s.statement(m.Name)
		if err == nil {
			s.client.send(&pgproto3.ParameterDescription{ParameterOIDs: st.types})
			s.sendColumns(st.columns, nil)
		}
		return err
	case m.ObjectType != 'P':
		return sqlError(protocolViolation, "invalid DESCRIBE message subtype %d", m.ObjectType)
	case p == nil || p.open: // it may be a cursor that a statement declared
		return s.exchange(ctx, exchange{
			messages: []pgproto3.FrontendMessage{&pgproto3.Describe{ObjectType: 'P', Name: cmp.Or(m.Name, unnamedPortal)}},
			handle:   func(r reply) (bool, error) { return true, r.forward(s.client) },
		})
	}
	// If the portal runs next, the answer waits for that, so that it describes what a person may edit it to.
	if next, ok := s.client.peek(ctx).(*pgproto3.Execute); ok && next.Portal == m.Name && !p.started {
		p.describe = true
	} else {
		s.sendColumns(p.columns, p.bind.ResultFormatCodes)
	}
	return nil
}

func (s *session) sendColumns(columns []pgproto3.FieldDescription, formats []int16) {
	if columns == nil {
		s.client.send(&pgproto3.NoData{})
		return
	}
	columns = slices.Clone(columns)
	for i := range columns {
		columns[i].Format = formatOf(formats, i)
	}
	s.client.send(&pgproto3.RowDescription{Fields: columns})
}

func (s *session) execute(ctx context.Context, m *pgproto3.Execute) error {
	last := s.client.syncsNext(ctx)
	p := s.portals[m.Portal]
	if p == nil { // it may be a cursor, whose DECLARE has been judged
		p = &portal{execution: execution{suspended: true}, started: true}
		p.bind.DestinationPortal = cmp.Or(m.Portal, unnamedPortal)
	}
	p.last, p.maxRows = last, m.MaxRows
	switch {
	case p.started && !p.suspended && p.columns != nil && p.tag != "" && s.backend.status != failed:
		// Some clients fetch until they get no row.
		if tag := strings.TrimRight(p.tag, "0123456789"); tag != p.tag {
			p.tag = tag + "0"
		}
		s.client.send(&pgproto3.CommandComplete{CommandTag: []byte(p.tag)})
		return nil
	case p.started && !p.suspended:
		return sqlError(notReady, "portal %q cannot be run", m.Portal)
	case p.started:
		// Its call has been judged. Once other statements have run, the name may stand for another cursor.
		writes := s.writing == p
		p.resume = true
		err := s.run(ctx, nil, step{inert: writes}, &p.execution, last)
		if writes {
			s.writing = p
		}
		return err
	}
	if p.started = true; m.MaxRows > 0 && (!last || s.backend.status != idle) {
		p.open, p.bind.DestinationPortal = true, cmp.Or(m.Portal, unnamedPortal)
	}
	return s.perform(ctx, p.text, &p.execution)
}

func (s *session) close(ctx context.Context, m *pgproto3.Close) error {
	switch p := s.portals[m.Name]; {
	case m.ObjectType == 'S':
		s.forgetStatement(m.Name)
	case m.ObjectType != 'P':
		return sqlError(protocolViolation, "invalid CLOSE message subtype %d", m.ObjectType)
	case p == nil || p.open:
		if err := s.closePortal(ctx, m.Name); err != nil {
			return err
		}
		fallthrough
	default:
		s.forgetPortal(m.Name)
	}
	s.client.send(&pgproto3.CloseComplete{})
	return nil
}

func (s *session) closePortal(ctx context.Context, name string) error {
	s.writing = nil
	return s.exchange(ctx, exchange{messages: []pgproto3.FrontendMessage{&pgproto3.Close{ObjectType: 'P', Name: cmp.Or(name, unnamedPortal)}}})
}
