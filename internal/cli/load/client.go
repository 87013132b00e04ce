package load

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
)

// A Client is an agent and the person who approves its calls.
//
// It speaks HTTP on two plain connections and reads little of each answer,
// because the load shares its processors with the server that it measures.
type Client struct {
	agent, person *conn
	execution     string
	calls         int
}

// payload pads a call to 1 KB.
var payload = strconv.Quote(strings.Repeat("The nightly report is stale. ", 27))

// Call returns the nth call of an execution, 1 KB of JSON. Command is never run.
func Call(execution, command string, n int) string {
	return fmt.Sprintf(`{"action":{"tool_name":"shell"},"parameters":{"command":"%s /srv/reports/%s/%d"},`+
		`"execution_id":%[2]q,"workspace":{"cwd":"/srv/app","root":"/srv/app","home":"/home/app"},`+
		`"context_window":{"reasoning":%[4]s}}`, command, execution, n, payload)
}

// Cycle implements [Cycler].
func (c *Client) Cycle(_ context.Context, park time.Duration) (wake time.Duration, err error) {
	id, err := c.Propose("rm -rf", approval.Pending)
	if err != nil {
		return 0, err
	}
	path := "/v1/requests/" + id
	c.agent.send("GET", path+"?wait=30s", "")
	time.Sleep(park)
	start := time.Now()
	c.person.send("POST", path+"/decision", `{"decision":"approve"}`)
	_, err = c.agent.receive(approval.Approved)
	wake = time.Since(start)
	if _, err2 := c.person.receive(approval.Approved); err != nil || err2 != nil {
		return 0, errors.Join(err, err2)
	}
	token := rand.Text()
	c.agent.send("POST", path+"/claim", `{"claim_token":"`+token+`"}`)
	if _, err := c.agent.receive(approval.Executing); err != nil {
		return 0, err
	}
	c.agent.send("POST", path+"/result", `{"claim_token":"`+token+`","ok":true}`)
	_, err = c.agent.receive(approval.Completed)
	return wake, err
}

// Propose proposes a new call of command, which must end up in the state want.
func (c *Client) Propose(command string, want approval.State) (id string, err error) {
	c.calls++
	c.agent.send("POST", "/v1/requests", Call(c.execution, command, c.calls))
	return c.agent.receive(want)
}

// Close closes the client's connections.
func (c *Client) Close() error { return errors.Join(c.agent.Close(), c.person.Close()) }

type conn struct {
	net.Conn
	reader *bufio.Reader
	token  string
	buffer bytes.Buffer
	err    error // of the last send; receive reports it
}

func dial(ctx context.Context, address, token string) (*conn, error) {
	c, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &conn{Conn: c, reader: bufio.NewReader(c), token: token}, nil
}

func (c *conn) send(method, path, body string) {
	_ = c.SetDeadline(time.Now().Add(time.Minute))
	_, c.err = fmt.Fprintf(c, "%s %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s",
		method, path, c.token, len(body), body)
}

// receive reads an answer, which must be a request in the state want.
func (c *conn) receive(want approval.State) (id string, err error) {
	if c.err != nil {
		return "", c.err
	}
	var length int64
	for {
		line, err := c.reader.ReadSlice('\n')
		if err != nil {
			return "", err
		} else if line = bytes.TrimSpace(line); len(line) == 0 {
			break
		} else if digits, ok := bytes.CutPrefix(line, []byte("Content-Length: ")); ok {
			length, _ = strconv.ParseInt(string(digits), 10, 64) // with none, the body fails the check below
		}
	}
	c.buffer.Reset()
	if _, err := io.CopyN(&c.buffer, c.reader, length); err != nil {
		return "", err
	}
	rest, isRequest := bytes.CutPrefix(c.buffer.Bytes(), []byte(`{"id":"`))
	rawID, _, inState := bytes.Cut(rest, []byte(`","state":"`+string(want)+`"`))
	if !isRequest || !inState {
		return "", fmt.Errorf("wanted a request that is %s, and got %.300s", want, c.buffer.Bytes())
	}
	return string(rawID), nil
}
