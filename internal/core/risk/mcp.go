package risk

import "github.com/fermata-gate/fermata/approval"

// annotated weighs what an MCP server says of a tool against r, the reading of
// its name. Any server can add an effect. A trusted one can replace the
// reading, unless that is about secrets; the arguments are judged either way.
func (s *state) annotated(tool string, r reading, told bool) (reading, bool) {
	server := s.call.Labels[approval.LabelMCPServer]
	trusted := server != "" && s.trusted.match(server) && r.action != approval.Credentials
	switch hint := s.call.Labels[approval.LabelMCPHint]; {
	case hint == approval.HintReadOnly && trusted:
		return reading{reads, "mcp.read_only"}, true
	case hint == approval.HintAdditive && trusted && !told:
		return reading{modifies, "mcp.additive"}, true
	case hint == approval.HintAdditive, hint == approval.HintWrites:
		if r.effectKind == reads {
			s.add(modifies, "mcp.writes", tool)
		}
	case hint == approval.HintDestructive:
		s.add(overwrites, "mcp.destructive", tool)
	case hint == approval.HintUnavailable:
		s.add(effectKind{action: approval.WriteModify, atLeast: approval.Medium}, "mcp.unavailable", tool)
	}
	return r, told
}
