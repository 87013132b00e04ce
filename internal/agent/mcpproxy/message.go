package mcpproxy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"unicode"

	"github.com/fermata-gate/fermata/internal/core/wire"
)

// maxMessage bounds what a client may send at once. A call's arguments must
// also fit the gate's own, smaller limit.
const maxMessage = 32 << 20

var errTooLarge = fmt.Errorf("it is larger than %d MiB", maxMessage>>20)

const (
	methodCall     = "tools/call"
	methodList     = "tools/list"
	methodCancel   = "notifications/cancelled"
	methodProgress = "notifications/progress"

	metaPrefix = "io.modelcontextprotocol/"
)

// An object is a JSON object whose values stay as they were written.
type object map[string]json.RawMessage

// text returns a member that is a string, or else "".
func (o object) text(name string) (s string) {
	_ = json.Unmarshal(o[name], &s) // any other kind leaves it empty
	return s
}

// child returns a member that is an object, or else nil.
func (o object) child(name string) object { return peek(o[name]) }

// peek reads an object as leniently as a peer would, or returns nil. It is for
// what the server sends and what [parse] has passed, never for judging.
func peek(data []byte) (o object) {
	if json.Unmarshal(data, &o) != nil {
		return nil
	}
	return o
}

// encode is for values made of strings, numbers and JSON that was read before.
// Unlike [wire.Marshal], it leaves the insides of a server's JSON alone.
func encode(v any) []byte {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(v)
	return bytes.TrimSpace(b.Bytes())
}

// A message is a JSON-RPC message from the client, which [parse] found unambiguous.
type message struct {
	fields object
	method string // empty in a response
	params object
}

func (m *message) id() json.RawMessage { return m.fields["id"] }

// parse reads a client's message or batch. It refuses whatever a server might
// take for a tools/call that the proxy does not, or for another call than the
// proxy sees. A call is always alone in what it returns.
func parse(data []byte) ([]*message, error) {
	members := []json.RawMessage{data}
	batch := bytes.HasPrefix(bytes.TrimSpace(data), []byte("["))
	if batch {
		if members = nil; wire.Unmarshal(data, &members) != nil || len(members) == 0 {
			return nil, errors.New("the batch is empty or broken")
		}
	}
	messages := make([]*message, len(members))
	for i, member := range members {
		m, err := parseOne(member)
		if err != nil {
			return nil, err
		} else if batch && m.method == methodCall {
			return nil, errors.New("a tools/call must be sent alone, not in a batch")
		}
		messages[i] = m
	}
	return messages, nil
}

func parseOne(data []byte) (*message, error) {
	m := new(message)
	if err := wire.Unmarshal(data, &m.fields); err != nil {
		return nil, err
	}
	if err := checkSpelling(m.fields, "jsonrpc", "id", "method", "params", "result", "error"); err != nil {
		return nil, err
	}
	m.method, m.params = m.fields.text("method"), m.fields.child("params")
	switch {
	case m.fields.text("jsonrpc") != "2.0":
		return nil, errors.New(`"jsonrpc" must be "2.0"`)
	case m.method == "" && m.fields["method"] != nil:
		return nil, errors.New(`"method" must be a name`)
	case m.method == methodCall:
		return m, m.checkCall()
	case fold(m.method) == fold(methodCall):
		return nil, fmt.Errorf("the method %.40q must be written %q", m.method, methodCall)
	}
	return m, nil
}

func (m *message) checkCall() error {
	if err := checkSpelling(m.params, "name", "arguments", "_meta", "requestState"); err != nil {
		return err
	}
	arguments := peek(m.arguments())
	switch {
	case idKey(m.id()) == "":
		return errors.New("a tools/call needs an id that is a string or a number")
	case m.params.text("name") == "":
		return errors.New("a tools/call needs the name of a tool")
	case arguments == nil:
		return errors.New("the arguments must be an object")
	}
	seen := make(map[string]string, len(arguments))
	for name := range arguments {
		folded := strings.ToLower(strings.ToUpper(name))
		if other, ok := seen[folded]; ok {
			return fmt.Errorf("the arguments %.40q and %.40q differ only in letter case", min(name, other), max(name, other))
		}
		seen[folded] = name
	}
	return nil
}

// arguments returns the arguments of a tools/call, or {} if it has none.
func (m *message) arguments() json.RawMessage {
	if raw := m.params["arguments"]; raw != nil && string(raw) != "null" {
		return raw
	}
	return json.RawMessage("{}")
}

// checkSpelling refuses a key that a lax reader could take for one of names.
func checkSpelling(o object, names ...string) error {
	for key := range o {
		folded := fold(key)
		for _, name := range names {
			if key != name && folded == fold(name) {
				return fmt.Errorf("the key %.40q must be written %q", key, name)
			}
		}
	}
	return nil
}

// fold drops what some JSON readers overlook in a name: letter case,
// punctuation, and whatever follows a NUL.
func fold(name string) string {
	name, _, _ = strings.Cut(name, "\x00")
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
}

// idKey is the same for an id or progress token however a peer spells it back.
// It is empty for anything but a string or a number.
func idKey(raw json.RawMessage) string {
	var text string
	if bytes.HasPrefix(raw, []byte(`"`)) && json.Unmarshal(raw, &text) == nil {
		return "s" + text
	}
	n, err := strconv.ParseFloat(string(raw), 64)
	switch {
	case err != nil:
		return ""
	case bytes.ContainsAny(raw, ".eE"):
		return strconv.FormatFloat(n, 'f', -1, 64)
	default:
		return string(raw)
	}
}

// answers reports whether a server's message is the response to id.
func (o object) answers(id json.RawMessage) bool {
	return o["method"] == nil && idKey(o["id"]) == idKey(id)
}

// The JSON-RPC error codes that the proxy uses.
const (
	codeInvalid  = -32600
	codeInternal = -32603
)

func errorResponse(id json.RawMessage, code int, text string) []byte {
	return encode(map[string]any{"jsonrpc": "2.0", "id": id, "error": map[string]any{"code": code, "message": text}})
}

// refusal answers data that was not passed on. It names each request that it
// can make out, so that the client does not wait for them.
func refusal(data []byte, cause error) []byte {
	text := fmt.Sprintf("Fermata did not pass this message on: %v.", cause)
	respond := func(member []byte) json.RawMessage {
		if o := peek(member); o["method"] != nil && idKey(o["id"]) != "" {
			return errorResponse(o["id"], codeInvalid, text)
		}
		return nil
	}
	var members, responses []json.RawMessage
	_ = json.Unmarshal(data, &members) // else it is no batch
	for _, member := range members {
		if r := respond(member); r != nil {
			responses = append(responses, r)
		}
	}
	if len(responses) > 0 {
		return encode(responses)
	} else if r := respond(data); r != nil {
		return r
	}
	return errorResponse(nil, codeInvalid, text)
}

func textContent(text string) json.RawMessage {
	return encode(map[string]string{"type": "text", "text": text})
}

// notRun answers a call with words for the model. A protocol error might not reach it.
func (m *message) notRun(text string) []byte {
	if m.params.child("task") != nil {
		// The only result that its client can read is a task, and there is none.
		return errorResponse(m.id(), codeInvalid, text)
	}
	result := map[string]any{"isError": true, "content": []json.RawMessage{textContent(text)}}
	if m.params.child("_meta")[metaPrefix+"protocolVersion"] != nil {
		result["resultType"] = "complete"
	}
	return encode(map[string]any{"jsonrpc": "2.0", "id": m.id(), "result": result})
}

// withNote adds the run's words for the model to a server's response, in every
// part that a client may choose to show.
func (r *run) withNote(data []byte) []byte {
	note, response := r.note, peek(data)
	if note == "" {
		return data
	}
	result := response.child("result")
	switch structured, task := result.child("structuredContent"), result.child("task"); {
	case result == nil:
		if failure := response.child("error"); failure != nil {
			failure["message"] = encode(failure.text("message") + "\n" + note)
			response["error"] = encode(failure)
		}
		return encode(response)
	case task != nil:
		meta := object{}
		maps.Copy(meta, result.child("_meta"))
		meta[metaPrefix+"model-immediate-response"] = encode(strings.TrimSpace(meta.text(metaPrefix+"model-immediate-response") + "\n" + note))
		result["_meta"] = encode(meta)
		response["result"] = encode(result)
		return encode(response)
	case structured != nil && !r.tool.closedOutput:
		structured["fermata_note"] = encode(note)
		result["structuredContent"] = encode(structured)
	case result["structuredContent"] != nil && r.urgent:
		// A client checks the output against its schema, unless the result is an error.
		if string(result["isError"]) != "true" {
			note = "The call ran and succeeded, so do not repeat it. This is marked as an error only so that you read it. " + note
		}
		note += "\nIts output: " + string(result["structuredContent"])
		delete(result, "structuredContent")
		result["isError"] = encode(true)
	}
	var content []json.RawMessage
	_ = json.Unmarshal(result["content"], &content) // it may be left out
	result["content"] = encode(append(content, textContent(note)))
	response["result"] = encode(result)
	return encode(response)
}
