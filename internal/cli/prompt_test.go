package cli

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

func TestALineTypedForAnotherQuestionDecidesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, keyboard := io.Pipe()
		p := (&app{stdin: in, stdout: io.Discard}).newPrompt(nil)
		p.typed = true
		wantNo := func(pauseBeforeYes time.Duration) {
			t.Helper()
			go func() {
				time.Sleep(pauseBeforeYes)
				_, _ = io.WriteString(keyboard, "y\n")
				time.Sleep(time.Second)
				_, _ = io.WriteString(keyboard, "n\n")
			}()
			if line, err := p.verdict(t.Context(), "Approve?"); line != "n" || err != nil {
				t.Fatalf("the answer is %q, %v", line, err)
			}
		}
		wantNo(0)

		// The request is settled elsewhere while its answer is being typed.
		settled, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := p.verdict(settled, "Approve?"); err == nil {
			t.Fatal("a cancelled question was answered")
		}
		wantNo(2 * time.Second)
	})
}
