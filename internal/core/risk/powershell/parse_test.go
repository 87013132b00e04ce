package powershell

import (
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fermata-gate/fermata/internal/testing/testenv"
)

var (
	mutants = flag.Int("mutants", 600, "how many changed examples to compare with PowerShell's parser")
	seed    = flag.Uint64("seed", 1, "the seed for those changes")
)

// describe lists what could have an effect, as testdata/describe.ps1 does.
func describe(n *node, found []string) []string {
	switch {
	case n.kind == commandNode:
		var words []string
		for _, part := range n.children {
			if part.kind == literalNode {
				words = append(words, "="+part.text+"\x1e"+part.source)
			} else if part.kind != redirectNode {
				words = append(words, "~"+part.source)
			}
		}
		found = append(found, "command "+strings.Join(words, "\x1f"))
	case n.kind == methodNode:
		found = append(found, "method "+n.source)
	case n.kind == redirectNode && len(n.children) > 0:
		found = append(found, "file "+n.children[0].source)
	case n.kind == assignNode && strings.HasSuffix(n.text, "="):
		found = append(found, "assign "+n.children[0].source)
	}
	for _, child := range n.children {
		found = describe(child, found)
	}
	return found
}

// agree compares two descriptions. A word that is a plain string to us may be a number to
// PowerShell, and is then compared by its source.
func agree(ours, theirs string) bool {
	return slices.EqualFunc(strings.Split(ours, "\x1f"), strings.Split(theirs, "\x1f"), func(a, b string) bool {
		value, source, literal := strings.Cut(a, "\x1e")
		return value == b || literal && strings.HasSuffix(b, "~"+source)
	})
}

func samples(t *testing.T) (written, all []string) {
	data, err := os.ReadFile("../testdata/windows.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.SplitSeq(string(data), "\n") {
		if line != "" && !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "== ") && !strings.HasPrefix(line, "any: ") {
			written = append(written, strings.ReplaceAll(line, "⏎", "\n"))
		}
	}
	pieces := append(strings.Fields("' \" ` # <# #> $( ) ( { } @ $ $x | & ; , - . : :: > 2> [ ] = ‘ “ – \\ @' @\" '@ \"@ ? ! 1 + % `` '' \"\" .. -- *"),
		" ", "\n", "\r", "\r\n", "\t", "\u00a0", "\u2028", "\u0085", "\v", "`\n", "; x ")
	random := rand.New(rand.NewPCG(*seed, 0))
	all = slices.Clone(written)
	for range *mutants {
		text := []rune(written[random.IntN(len(written))])
		for range 1 + random.IntN(3) {
			at := random.IntN(len(text) + 1)
			text = slices.Replace(text, at, min(len(text), at+random.IntN(2)), []rune(pieces[random.IntN(len(pieces))])...)
		}
		all = append(all, string(text))
	}
	return written, all
}

// Text that we refuse needs a person, and text that PowerShell refuses does not run. In all
// other text, both must find the same commands, with the same arguments.
func TestWeReadWhatPowerShellReads(t *testing.T) {
	pwsh := testenv.PowerShell(t)
	written, all := samples(t)
	list := filepath.Join(t.TempDir(), "list.json")
	data, _ := json.Marshal(all)
	if err := os.WriteFile(list, data, 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(pwsh, "-NoProfile", "-File", "testdata/describe.ps1", list)
	cmd.Env = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1"}
	cmd.Stderr = t.Output()
	var answers []struct {
		Valid bool
		Found []string
	}
	if data, err := cmd.Output(); err != nil || json.Unmarshal(data, &answers) != nil || len(answers) != len(all) {
		t.Fatalf("%v: %.200s", err, data)
	}

	compared := 0
	for i, text := range all {
		script, _, err := parse(text)
		if err != nil && answers[i].Valid && i < len(written) && !strings.HasPrefix(text, "class ") {
			t.Errorf("%q: %v", text, err)
		}
		if err != nil || !answers[i].Valid {
			continue
		}
		compared++
		ours, theirs := describe(script, nil), slices.Clone(answers[i].Found)
		for _, a := range ours {
			if at := slices.IndexFunc(theirs, func(b string) bool { return agree(a, b) }); at >= 0 {
				theirs = slices.Delete(theirs, at, at+1)
			}
		}
		if len(theirs) > 0 || len(ours) != len(answers[i].Found) {
			t.Errorf("%q\n\twe miss %q\n\twe find %q", text, theirs, ours)
		}
	}
	if t.Logf("compared %d of %d scripts", compared, len(all)); compared < len(all)/4 {
		t.Error("too few were valid")
	}
}
