package phrase

// mcpSentences say what an MCP server declares about a tool.
var mcpSentences = catalog{
	"mcp.read_only":   {"Only reads, by the word of a trusted server: {1}", "据受信任的服务器声明，仅读取：{1}"},
	"mcp.additive":    {"Writes but destroys nothing, by the word of a trusted server: {1}", "据受信任的服务器声明，会写入但不会破坏数据：{1}"},
	"mcp.writes":      {"Its server says that {1} makes changes.", "服务器声明 {1} 会做出更改。"},
	"mcp.destructive": {"Its server marks {1} as destructive.", "服务器将 {1} 标记为破坏性操作。"},
	"mcp.unavailable": {"Its server failed to say what {1} does.", "服务器未能说明 {1} 的作用。"},
}
