package risk

import (
	"strings"

	"github.com/fermata-gate/fermata/internal/core/risk/shell"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

func (r run) sed() string {
	files, scripts := r.Rest, r.Values("-e --expression")
	inPlace := r.Has("-i -I --in-place")
	if inPlace && len(files) > 0 && files[0] == "" { // the suffix that BSD requires
		files = files[1:]
	}
	if !r.Has("-e -f --expression --file") && len(files) > 0 {
		scripts, files = files[:1], files[1:]
	}
	for _, script := range scripts {
		r.sedScript(script)
	}
	if !inPlace {
		return r.show(files)
	}
	for _, name := range files {
		r.writeFile(name, edit)
	}
	return ""
}

// sedScript judges the commands of a sed script that write a file or run one.
func (r run) sedScript(script string) {
	// past returns what follows the next unescaped delimiter.
	past := func(s string, delimiter byte) string {
		for i := 0; i < len(s); i++ {
			switch s[i] {
			case '\\':
				i++
			case delimiter:
				return s[i+1:]
			}
		}
		return ""
	}
	for s := script; s != ""; {
		c := s[0]
		s = s[1:]
		switch {
		case c == '/':
			s = past(s, '/')
		case c == '\\' && s != "":
			s = past(s[1:], s[0])
		case (c == 's' || c == 'y') && s != "":
			s = strings.TrimLeft(past(past(s[1:], s[0]), s[0]), "gpiImM0123456789")
		case c == 'a', c == 'i', c == 'c', c == '#':
			s = past(s, '\n')
		case c == ':', c == 'b', c == 't', c == 'T':
			s = s[strings.IndexAny(s+";", ";\n"):]
		case c == 'w', c == 'W', c == 'r', c == 'R':
			var name string
			if name, s, _ = strings.Cut(s, "\n"); c == 'w' || c == 'W' {
				r.writeFile(strings.TrimSpace(name), replace)
			} else {
				r.readFile(strings.TrimSpace(name))
			}
		case c == 'e':
			r.add(hides, "effect.run_unknown", r.line())
			return
		case word.StartsUnknown(script[len(script)-len(s)-1:]):
			s = word.AfterGap(s)
		}
		if !r.walker.Spend(0) {
			return
		}
	}
}

func (r run) awk() string {
	files, text := r.Rest, ""
	if !r.Has("-f") && len(files) > 0 {
		text, files = files[0], files[1:]
	}
	if strings.Contains(strings.ReplaceAll(text, " ", ""), "system(") || strings.Contains(strings.ReplaceAll(text, " ", ""), "|getline") {
		r.mentionsDeciding(text)
		r.add(hides, "effect.run_unknown", r.line())
	}
	// Only a string straight after print's > or | is a file or a command.
	pieces := strings.Split(strings.ReplaceAll(text, `\"`, ""), `"`)
	printing := false
	for i := 0; i+1 < len(pieces); i += 2 {
		code := strings.TrimRight(pieces[i], " ")
		statement := code[strings.LastIndexAny(code, ";{}\n")+1:]
		printing = printing && statement == code || strings.Contains(statement, "print")
		switch {
		case printing && strings.HasSuffix(code, ">"):
			r.writeFile(pieces[i+1], replace)
		case printing && strings.HasSuffix(code, "|") && !strings.HasSuffix(code, "||"):
			r.script(pieces[i+1], shell.Command{Streams: shell.Streams{Stdin: word.Gap}})
		}
	}
	if r.Value("-i") == "inplace" {
		for _, name := range files {
			r.writeFile(name, edit)
		}
	}
	return r.show(files)
}
