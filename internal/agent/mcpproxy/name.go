package mcpproxy

import (
	"path"
	"slices"
	"strings"
)

// ValidName reports whether name can stand between the separators of mcp__name__tool.
func ValidName(name string) bool {
	return name != "" && len(name) <= 64 && !strings.Contains(name+"_", "__") && !strings.ContainsFunc(name, invalidInName)
}

func invalidInName(r rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-", r)
}

// NameOf names a server after its command line or host, passing over whatever
// only launches it. What a server calls itself is never used: it could claim
// the name of one that is trusted.
func NameOf(words ...string) string {
	launchers := strings.Fields("npx npm pnpm yarn bun bunx deno node uv uvx pipx python python3 go docker env run exec dlx")
	generic := strings.Fields(". .. index main server cli dist build src lib bin")
	for _, word := range words {
		for _, part := range slices.Backward(strings.Split(strings.ReplaceAll(word, `\`, "/"), "/")) {
			name, _, _ := strings.Cut(part, "@")
			if slices.Contains([]string{".js", ".mjs", ".ts", ".py", ".exe", ".cmd"}, path.Ext(name)) {
				name = strings.TrimSuffix(name, path.Ext(name))
			}
			if strings.HasPrefix(word, "-") || slices.Contains(launchers, name) || !ValidName(name) {
				break
			} else if !slices.Contains(generic, name) {
				return name
			}
		}
	}
	return "server"
}
