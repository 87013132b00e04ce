package facts

import (
	"errors"
	"io"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/risk/task"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// openRegular opens a plain file. Opening a named pipe would wait for a writer,
// and opening a device can have effects of its own.
func openRegular(name string) (*os.File, error) {
	if info, err := os.Stat(name); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	// The flag covers a pipe that takes the file's place after the check.
	return os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// readText returns the content of a plain file of at most limit bytes.
func readText(name string, limit int64) (string, bool) {
	f, err := openRegular(name)
	if err != nil {
		return "", false
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || info.Size() > limit {
		return "", false
	}
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if err != nil || int64(len(data)) > limit {
		return "", false
	}
	return string(data), true
}

// plainText returns text without a byte order mark, and with Unix line endings.
func plainText(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\r\n", "\n"), "?")
}

// text returns a script or a file of tasks, in the form in which it may leave the machine.
func (l *looker) text(name string) (string, bool) {
	for _, spelling := range []string{name, l.spelt(realPath(name))} {
		if p := l.places.Resolve("/", spelling); p.Secret() || p.Gate() {
			return "", false
		}
	}
	if l.texts++; l.texts > maxTexts {
		return "", false
	}
	text, ok := readText(name, int64(min(maxTextBytes, maxTotalBytes-l.textBytes)))
	if !ok || strings.ContainsRune(text, 0) {
		return "", false
	}
	text = l.withoutSecrets(task.Essentials(path.Base(name), plainText(text)))
	l.textBytes += len(text)
	return text, true
}

// withoutSecrets masks what looks like a secret, and also what is known to be
// one because the agent's environment or the project's .env says so.
func (l *looker) withoutSecrets(text string) string {
	for _, secret := range l.knownSecrets() {
		text = strings.ReplaceAll(text, secret, redact.Mask)
	}
	var b strings.Builder
	for line := range strings.Lines(redact.String(text)) {
		b.WriteString(maskAssigned(line))
	}
	return b.String()
}

// maskAssigned masks a plain string that a line gives to a secret's name. Package
// redact leaves one with spaces or slashes readable, since an approver must see
// all that a call runs; but nobody needs to see a script's passphrase.
func maskAssigned(line string) string {
	var masked strings.Builder
	for from := 0; ; {
		i := strings.IndexAny(line[from:], "=:")
		if i < 0 {
			return masked.String() + line
		}
		before := strings.TrimRight(line[from:from+i], " \t?")
		name := before[strings.LastIndexAny(before, " \t(,{;")+1:]
		value := strings.TrimLeft(line[from+i:], "=:> \t")
		from = len(line) - len(value)
		// A quoted name may be a task's, as in "gen:secret": "rm -rf keys".
		if value == "" || strings.ContainsAny(name, `"'`) || !word.SecretVariable(name) {
			continue
		}
		start, end := 0, len(value)
		if i := strings.IndexAny(value, " \t\n;&|)\"'"); i >= 0 {
			end = i
		}
		if value[0] == '"' || value[0] == '\'' {
			start, end = 1, 1+strings.IndexByte(value[1:], value[0])
		} else if line[from-1] != '=' || !strings.HasSuffix(line[:from-1], name) {
			continue // unquoted, it is a value only in a shell's NAME=value
		}
		if end > start && !strings.ContainsAny(value[start:end], "$`\\(") {
			masked.WriteString(line[:from+start] + redact.Mask)
			line, from = line[from+end:], 0
		}
	}
}
