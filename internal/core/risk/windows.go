package risk

import (
	"strings"

	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// cmdletVerbs start the names of PowerShell's commands, as in Remove-Item.
const cmdletVerbs word.List = "get select test where measure format sort write out set new remove invoke start stop clear copy move " +
	"rename add restart disable enable install uninstall"

// windows judges PowerShell and cmd, of which only plain reads are understood.
func (r run) windows() {
	args := r.Args[1:]
	for len(args) > 0 && word.List("-command -c /c /d /s -noprofile -nop -nologo -noninteractive").Has(strings.ToLower(args[0])) {
		args = args[1:]
	}
	text := strings.Join(args, " ")
	r.mentionsDeciding(text)
	if strings.ContainsAny(text, "$(){}<>&`%@^\n") || !word.Known(text) {
		r.add(hides, "effect.run_unknown", r.line())
		return
	}
	for stage := range strings.SplitSeq(strings.ReplaceAll(text, ";", "|"), "|") {
		r.cmdlet(strings.Fields(stage))
	}
}

func (r run) cmdlet(args []string) {
	const plainReads word.List = "get-childitem get-content get-item get-location get-process get-command get-date get-service get-help " +
		"select-object select-string sort-object measure-object format-table format-list test-path write-output write-host " +
		"dir ls gci type cat gc pwd echo findstr where ver whoami hostname"
	if len(args) == 0 || !plainReads.Has(strings.ToLower(args[0])) {
		r.add(hides, "effect.run_unknown", r.line())
		return
	}
	for _, arg := range args[1:] {
		if arg = strings.Trim(arg, `"'`); strings.HasPrefix(strings.ToLower(arg), "env:") {
			r.printed(wholeEnvironment)
		} else {
			r.guardRead(r.resolve(strings.ReplaceAll(arg, `\`, "/")))
		}
	}
	r.add(reads, "effect.verb_read", r.line())
}
