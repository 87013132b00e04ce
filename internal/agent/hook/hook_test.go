package hook_test

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/agent/hook"
	"github.com/fermata-gate/fermata/internal/agent/host"
	"github.com/fermata-gate/fermata/internal/agent/host/setup"
)

func TestAPanicOrAHangEndsInABlockInTime(t *testing.T) {
	const event = `{"tool_name":"Bash","tool_input":{"command":"ls"}}`
	claude, _ := host.Find("claude")
	for _, cause := range []string{"internal error", "no answer in time", "input did not end"} {
		t.Run(cause, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				open, feed := io.Pipe()
				defer feed.Close()
				var in io.Reader = strings.NewReader(event)
				if cause == "input did not end" {
					in = open
				}
				o := hook.Options{Host: claude, Wait: time.Minute, Connect: func() (*client.Client, string, error) {
					if cause == "internal error" {
						panic("a bug")
					}
					_, err := open.Read(make([]byte, 1))
					return nil, "", err
				}}
				var out strings.Builder
				start := time.Now()
				code := hook.Run(t.Context(), in, &out, io.Discard, o)
				if code != host.ExitBlock || !strings.Contains(out.String(), `"deny"`) || !strings.Contains(out.String(), cause) {
					t.Errorf("exit %d with %s", code, &out)
				}
				if took := time.Since(start); took >= o.Wait+setup.Grace {
					t.Errorf("it took %s", took)
				}
			})
		})
	}
}
