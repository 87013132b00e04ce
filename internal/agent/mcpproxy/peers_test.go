package mcpproxy

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/testing/testenv"
)

// peer returns the path of a real MCP program.
func peer(t *testing.T, name string) string {
	if testing.Short() {
		t.Skip("runs other programs")
	}
	path, _ := filepath.Abs(filepath.Join("../../../.cache/mcp", name))
	if _, err := os.Stat(path); err != nil {
		testenv.Missing(t, name+" is missing: run .ci/install.d/mcp")
	}
	return path
}

func TestTheRealFilesystemServerReadsUnaskedAndHasAnOverwriteHeld(t *testing.T) {
	t.Parallel()
	server := peer(t, "node_modules/.bin/mcp-server-filesystem")
	w, dir, home := newWorld(t, ""), t.TempDir(), t.TempDir()
	binary := os.Getenv("FERMATA_BIN")
	if binary == "" {
		binary = filepath.Join(home, "fermata")
		w.must(exec.Command("go", "build", "-o", binary, "../../../cmd/fermata").Run())
	}
	file := filepath.Join(dir, "notes.txt")
	w.must(os.WriteFile(file, []byte("before"), 0o600))
	cmd := exec.Command(binary, "mcp", "--name", "files", "--", server, dir)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "FERMATA_URL=" + w.gate.URL, "FERMATA_TOKEN=" + w.gate.AddAgent("editor")}
	s := w.dial(&mcp.CommandTransport{Command: cmd}, earlier)

	read := fmt.Sprintf(`{"path":%q}`, file)
	w.want(w.call(s, "read_text_file", read), "before")
	w.want(w.call(s, "get_file_info", read), "size")
	w.want(w.call(s, "read_multiple_files", fmt.Sprintf(`{"paths":[%q]}`, file)), "before")
	w.want(w.call(s, "search_files", fmt.Sprintf(`{"path":%q,"pattern":"*.txt"}`, dir)), "notes.txt")
	for _, tool := range []string{"list_directory", "list_directory_with_sizes", "directory_tree"} {
		w.want(w.call(s, tool, fmt.Sprintf(`{"path":%q}`, dir)), "notes.txt")
	}
	w.await(7, approval.Allowed)

	held := begin(w.Context(), s, "write_file", fmt.Sprintf(`{"path":%q,"content":"after"}`, file))
	r := w.await(1, approval.Pending)[0]
	w.want(r.Effects[0].Sentence.Text, "destructive")
	w.want(w.call(s, "read_text_file", read), "before")
	w.decide(r, approve)
	w.want(<-held, "Successfully wrote")
	w.want(w.call(s, "read_text_file", read), "after")
	w.await(1, approval.Completed)
}

func TestTheConformanceSuitePassesAsManyChecksAsWithoutTheProxy(t *testing.T) {
	t.Parallel()
	suite, program := peer(t, "node_modules/.bin/conformance"), peer(t, "everything-server")
	// Nothing in its tools' names says what they do, so by default each would be held.
	w := newWorld(t, `rules: [{name: suite, when: 'tool startsWith "mcp__crm__test_"', then: allow}]`)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	address := l.Addr().String()
	l.Close()
	server := exec.CommandContext(t.Context(), program, "-http", address, "-stateless=false")
	w.must(server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	w.eventually("the server listen", func() bool {
		c, err := net.Dial("tcp", address)
		return err == nil && c.Close() == nil
	})

	total := func(url string) string {
		cmd := exec.CommandContext(t.Context(), peer(t, "node/bin/node"), suite, "server", "--url", url)
		cmd.Dir = t.TempDir()
		output, err := cmd.CombinedOutput()
		total := regexp.MustCompile(`Total: [1-9]\d* passed, 0 failed`).Find(output)
		if total == nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return string(total)
	}
	direct := total("http://" + address + "/mcp")
	w.want(total(w.listen("http://"+address+"/mcp")), direct)
	t.Log(direct)
}
