package wire

// Match identifies a tool call by its exact name and arguments, however their
// JSON is spaced and ordered. It is empty if the arguments are not JSON.
func Match(tool string, arguments []byte) string {
	canonical, err := Canonical(arguments)
	if err != nil {
		return ""
	}
	return Digest("match", tool, string(canonical))[:24]
}
