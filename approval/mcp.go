package approval

// The labels of a call that came through the MCP proxy.
const (
	LabelMCPServer = "mcp_server" // the server's name, as its user gave it
	LabelMCPHint   = "mcp_hint"   // what the server says of the tool, if anything
)

// The values of [LabelMCPHint].
const (
	HintReadOnly    = "read_only"
	HintAdditive    = "additive" // it writes, and destroys nothing
	HintWrites      = "writes"   // it writes, and no more is said
	HintDestructive = "destructive"
	HintUnavailable = "unavailable" // the server failed to list its tools
)
