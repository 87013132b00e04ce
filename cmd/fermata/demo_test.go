//go:build unix

package main

import (
	"os"
	"strings"
	"testing"
)

func TestTheDemoTakesADecisionFromAnotherTerminal(t *testing.T) {
	u := newUser(t)
	silent, keyboard, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	defer keyboard.Close()
	demo := u.startWith(silent, "demo", "--wait", "1m")
	line := strings.Fields(demo.says(`(FERMATA_URL=.*)\n`))
	demo.says(`\[y/n/s/m\]`)
	other := u.with(line[:2]...)
	other.run(line[3:]...)
	demo.exits(0).says("tables now: customers\n")
	if left, _ := os.ReadDir(strings.TrimPrefix(u.env[1], "TMPDIR=")); len(left) > 0 {
		t.Errorf("the demo left %v behind", left)
	}
}
