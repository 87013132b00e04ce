package browsertest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/fermata-gate/fermata/internal/testing/testenv"
)

// inFirefox holds the tests whose tabs open in Firefox.
var inFirefox sync.Map

// InFirefox runs a test as a subtest whose tabs open in Firefox. Such a tab has
// keys, the mouse and scripts, and takes no screenshots.
func InFirefox(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		inFirefox.Store(testing.TB(t), true)
		test(t)
	})
}

// firefox is the one session of WebDriver BiDi that a package's tests share.
var firefox struct {
	once sync.Once
	err  error

	mu     sync.Mutex
	socket *websocket.Conn
	lastID int
}

// firefoxSettings keep whatever the browser looks up by itself on this machine.
const firefoxSettings = `user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
user_pref("intl.accept_languages", "en");
user_pref("fission.autostart", false);
user_pref("dom.ipc.processPrelaunch.enabled", false);
`

func startFirefox(path string) error {
	profile, err := os.MkdirTemp("", "firefox")
	if err != nil {
		return err
	}
	cmd := exec.Command(path, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0")
	cmd.Env = append(os.Environ(), "HOME="+profile)
	if err := errors.Join(os.WriteFile(filepath.Join(profile, "user.js"), []byte(firefoxSettings), 0o600), cmd.Start()); err != nil {
		return err
	}
	stops = append(stops, func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		_ = os.RemoveAll(profile)
	})
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	var server struct {
		Host string `json:"ws_host"`
		Port int    `json:"ws_port"`
	}
	for ; server.Port == 0 && ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		data, _ := os.ReadFile(filepath.Join(profile, "WebDriverBiDiServer.json")) // it appears once Firefox listens
		_ = json.Unmarshal(data, &server)
	}
	address := "ws://" + net.JoinHostPort(server.Host, strconv.Itoa(server.Port)) + "/session"
	if firefox.socket, _, err = websocket.Dial(ctx, address, nil); err != nil {
		return err
	}
	firefox.socket.SetReadLimit(-1)
	return command("session.new", object{"capabilities": object{}}, nil)
}

type object = map[string]any

// command sends one command, and reads its result into result unless that is nil.
func command(method string, params object, result any) error {
	firefox.mu.Lock()
	defer firefox.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	firefox.lastID++
	if err := wsjson.Write(ctx, firefox.socket, object{"id": firefox.lastID, "method": method, "params": params}); err != nil {
		return err
	}
	// No events are subscribed to, so the next message is the answer.
	answer := struct {
		Error, Message string
		Result         any
	}{Result: result}
	if err := wsjson.Read(ctx, firefox.socket, &answer); err != nil || answer.Error == "" {
		return err
	}
	return fmt.Errorf("%s: %s: %s", method, answer.Error, answer.Message)
}

// A firefoxTab is the id of a browsing context.
type firefoxTab string

func newFirefoxTab(t testing.TB) driver {
	t.Helper()
	path, err := exec.LookPath("firefox-esr")
	if err != nil {
		testenv.Missing(t, "firefox-esr is not on PATH; .ci/install.d/browser installs it")
	}
	firefox.once.Do(func() { firefox.err = startFirefox(path) })
	var made struct{ UserContext, Context string }
	if err = firefox.err; err == nil {
		err = command("browser.createUserContext", object{}, &made)
	}
	if err == nil {
		err = command("browsingContext.create", object{"type": "tab", "userContext": made.UserContext}, &made)
	}
	if err != nil {
		t.Fatalf("starting Firefox: %v", err)
	}
	t.Cleanup(func() { _ = command("browser.removeUserContext", object{"userContext": made.UserContext}, nil) })
	return firefoxTab(made.Context)
}

func (f firefoxTab) evaluate(expression string) ([]byte, error) {
	var answer struct {
		Result           struct{ Value string }
		ExceptionDetails struct{ Text string }
	}
	// The expression may be several statements, so it is evaluated first and encoded afterwards.
	var value struct {
		Result           json.RawMessage
		ExceptionDetails struct{ Text string }
	}
	target := object{"context": f}
	err := command("script.evaluate", object{"expression": expression, "target": target, "awaitPromise": true}, &value)
	if err == nil && value.ExceptionDetails.Text == "" {
		err = command("script.callFunction", object{"functionDeclaration": "JSON.stringify", "arguments": []any{value.Result}, "target": target, "awaitPromise": false}, &answer)
	}
	if thrown := value.ExceptionDetails.Text + answer.ExceptionDetails.Text; thrown != "" {
		err = errors.New(thrown)
	}
	return []byte(answer.Result.Value), err
}

func (f firefoxTab) open(url string) error {
	return command("browsingContext.navigate", object{"context": f, "url": url, "wait": "complete"}, nil)
}

func (f firefoxTab) resize(width, height int64) error {
	return command("browsingContext.setViewport", object{"context": f, "viewport": object{"width": width, "height": height}}, nil)
}

// perform makes real input events. BiDi cannot give them a time or a click count, so the page is told those.
func (f firefoxTab) perform(at time.Time, count int64, source string, actions ...object) error {
	if !at.IsZero() {
		stamp := fmt.Sprintf(`Object.defineProperty(Event.prototype, "timeStamp", {get: () => %d - performance.timeOrigin});
			Object.defineProperty(UIEvent.prototype, "detail", {get: () => %d}); true`, at.UnixMilli(), count)
		if _, err := f.evaluate(stamp); err != nil {
			return err
		}
	}
	return command("input.performActions", object{"context": f, "actions": []object{{"type": source, "id": source, "actions": actions}}}, nil)
}

func moveTo(p Point) object { return object{"type": "pointerMove", "x": int(p.X), "y": int(p.Y)} }

func (f firefoxTab) hover(p Point) error { return f.perform(time.Time{}, 0, "pointer", moveTo(p)) }

func (f firefoxTab) click(p Point, count int64, at time.Time) error {
	return f.perform(at, count, "pointer", moveTo(p), object{"type": "pointerDown", "button": 0}, object{"type": "pointerUp", "button": 0})
}

func (f firefoxTab) press(keys string, at time.Time) error {
	var actions []object
	for _, key := range strings.NewReplacer("\r", "\ue006", "\x1b", "\ue00c", "\t", "\ue004").Replace(keys) {
		actions = append(actions, object{"type": "keyDown", "value": string(key)}, object{"type": "keyUp", "value": string(key)})
	}
	return f.perform(at, 0, "key", actions...)
}
