package mcpproxy

import (
	"encoding/base64"
	"maps"
	"net/http"
	"strings"
)

const (
	headerMethod = "Mcp-Method"
	headerName   = "Mcp-Name"
	headerParam  = "Mcp-Param-"
)

// mirror rewrites the headers that repeat parts of a request's body. Whatever
// routes by them must see what was approved, not what the client sent.
func mirror(h http.Header, request, schema object) {
	maps.DeleteFunc(h, func(name string, _ []string) bool { return name == headerName || strings.HasPrefix(name, headerParam) })
	if h.Get(headerMethod) == "" {
		return // earlier revisions of MCP have no such headers
	}
	h.Set(headerMethod, request.text("method"))
	if params := request.child("params"); params.text("name") != "" {
		h.Set(headerName, headerValue(params.text("name")))
		mirrorArguments(h, params.child("arguments"), schema)
	}
}

func mirrorArguments(h http.Header, arguments, schema object) {
	properties := schema.child("properties")
	for name, value := range arguments {
		property := properties.child(name)
		switch header := property.text("x-mcp-header"); {
		case property == nil, string(value) == "null":
		case header == "":
			mirrorArguments(h, arguments.child(name), property)
		case value[0] == '"':
			h.Set(headerParam+header, headerValue(arguments.text(name)))
		default:
			h.Set(headerParam+header, string(value))
		}
	}
}

// headerValue wraps text that a header could not carry as it is.
func headerValue(text string) string {
	const before, after = "=?base64?", "?="
	if text != strings.TrimSpace(text) || strings.HasPrefix(text, before) && strings.HasSuffix(text, after) ||
		strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return before + base64.StdEncoding.EncodeToString([]byte(text)) + after
	}
	return text
}
