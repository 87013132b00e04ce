package mcpproxy

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

const (
	catalogTTL  = time.Minute
	listTimeout = 10 * time.Second
)

// A tool is what a server says of one of its tools.
type tool struct {
	hint        string // a value of approval.LabelMCPHint, or empty
	description string
	schema      object
	// closedOutput is true if the schema of its output may allow no further member.
	closedOutput bool
}

// A catalog remembers each session's tools for a while. The proxy lists them
// itself: a client may call from a list that it cached, or from none.
type catalog struct {
	mu       sync.Mutex
	listings map[string]listing
}

type listing struct {
	tools map[string]tool
	at    time.Time
}

func (l listing) stale() bool { return time.Since(l.at) > catalogTTL }

func (c *catalog) find(session, name string) (tool, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.listings[session]
	t, ok := l.tools[name]
	return t, ok && !l.stale()
}

func (c *catalog) keep(session string, tools map[string]tool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.listings == nil {
		c.listings = map[string]listing{}
	}
	maps.DeleteFunc(c.listings, func(_ string, l listing) bool { return l.stale() })
	c.listings[session] = listing{tools, time.Now()}
}

func (c *catalog) forget(session string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.listings, session)
}

// describe returns what the server says of the tool that is called. One that
// it does not list has no hint, and is judged by its name and arguments.
func (c *call) describe() (tool, error) {
	name := c.params.text("name")
	if t, ok := c.catalog.find(c.session, name); ok {
		return t, nil
	}
	tools, err := c.listTools()
	if err != nil {
		return tool{hint: approval.HintUnavailable}, err
	}
	c.catalog.keep(c.session, tools)
	return tools[name], nil
}

func (c *call) listTools() (map[string]tool, error) {
	ctx, cancel := context.WithTimeout(c.ctx, listTimeout)
	defer cancel()
	// Revisions without a handshake need the client's details in every request.
	params, meta, callers := object{}, object{}, c.params.child("_meta")
	for _, name := range []string{"protocolVersion", "clientInfo", "clientCapabilities"} {
		if value := callers[metaPrefix+name]; value != nil {
			meta[metaPrefix+name] = value
		}
	}
	if len(meta) > 0 {
		params["_meta"] = encode(meta)
	}
	tools := map[string]tool{}
	for {
		data, err := c.link.ask(ctx, object{
			"jsonrpc": encode("2.0"), "id": encode(ownID + rand.Text()), "method": encode(methodList), "params": encode(params),
		})
		if err != nil {
			return nil, err
		}
		result := peek(data).child("result")
		var page []object
		if json.Unmarshal(result["tools"], &page) != nil {
			return nil, fmt.Errorf("it answered %s", redact.Excerpt(data, nil, 200))
		}
		for _, t := range page {
			output := t.child("outputSchema")
			tools[t.text("name")] = tool{
				hint: hintOf(t.child("annotations")), description: redact.Line(redact.String(t.text("description")), 300), schema: t.child("inputSchema"),
				closedOutput: output != nil && (output["properties"] == nil || output["additionalProperties"] != nil && string(output["additionalProperties"]) != "true"),
			}
		}
		if result.text("nextCursor") == "" {
			return tools, nil
		}
		params["cursor"] = result["nextCursor"]
	}
}

// ownID starts the ids of the proxy's own requests.
const ownID = "fermata-"

// hintOf reads only what a server states. By the protocol's defaults a tool
// with no annotations is destructive, but most such tools merely list or read.
func hintOf(annotations object) string {
	switch readOnly, destructive := string(annotations["readOnlyHint"]), string(annotations["destructiveHint"]); {
	case readOnly == "true": // the other hint then means nothing
		return approval.HintReadOnly
	case destructive == "true":
		return approval.HintDestructive
	case destructive == "false":
		return approval.HintAdditive
	case readOnly == "false":
		return approval.HintWrites
	default:
		return ""
	}
}
