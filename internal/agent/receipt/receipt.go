// Package receipt remembers, on the agent's machine, the calls that a hook has
// let run, so that their results can be reported and nobody is asked twice.
//
// One call can pass several doors: the hook, then the host's own permission
// prompt, then the MCP proxy or `fermata exec`. The hook claims the approval
// and issues a receipt. A later door tries to redeem it before it proposes:
//
//	book := receipt.Open(agentClient, agentDir)
//	call.CallID = … // the proxy: _meta["claudecode/toolUseId"] or _meta["callId"], if there is one
//	if _, ok := book.Redeem(ctx, receipt.Proxy, call); ok {
//		// Run the call as it is, and report nothing: the hook holds the
//		// claim, and reports the result when the host has it.
//	}
//	// Otherwise gate the call as usual.
//
// With no receipts, Redeem costs one look at a folder and no request.
//
// A file proves nothing. It only names a request, and the gate must confirm
// that the request is executing, under the receipt's claim token, with this
// tool and these parameters. Any doubt means that the call is gated as usual.
// Each door can redeem a receipt once.
package receipt

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/home"
)

// retention is how long past its lease a receipt waits for a late result. Some
// never get one: the host crashed, or its user refused its own prompt.
const retention = time.Hour

// A Book holds one agent's receipts. Several processes may share it.
type Book struct {
	client *client.Client
	dir    string
}

// Open returns the book in an agent's cache folder. It touches no file.
func Open(c *client.Client, agentDir string) *Book {
	return &Book{client: c, dir: filepath.Join(agentDir, "receipts")}
}

// A Receipt records that the hook has let a call run.
type Receipt struct {
	// RequestID is the id of Run, if the call ran without the gate.
	RequestID string `json:"request_id"`
	// Run is the record of such a call, less the call itself, which may hold secrets.
	Run *approval.OfflineRun `json:"run,omitzero"`
	// Claim has no token for a call that needed no person.
	Claim approval.Claim `json:"claim"`
	// Bare is true if the gate wants only the outcome and the files, for the execution's report.
	Bare bool `json:"bare,omitzero"`
	// Note and Warning are for the model, in hosts that take them only after the call.
	Note    string `json:"note,omitempty"`
	Warning string `json:"warning,omitempty"`
	// SecretOutput is true if the call reads credentials, so that nothing of
	// what it prints may be reported.
	SecretOutput bool `json:"secret_output,omitzero"`
}

// A record is a saved receipt, with the keys by which it is looked up. It holds digests, since
// parameters may hold secrets.
type record struct {
	Receipt
	Session string    `json:"session"`
	CallID  string    `json:"call_id"`
	Tool    string    `json:"tool"`
	Keys    []string  `json:"keys"` // of the parameters, then of each `fermata exec` in them
	Issued  time.Time `json:"issued"`
}

// Issue records that call, with the parameters that will run, is covered by r.
func (b *Book) Issue(r Receipt, call approval.Call) error {
	if r.Run != nil {
		r.RequestID, r.Run = r.Run.ID, &approval.OfflineRun{ID: r.Run.ID, Time: r.Run.Time, FailOpen: r.Run.FailOpen}
	}
	data, err := wire.Marshal(record{
		Receipt: r, Session: call.ExecutionID, CallID: call.CallID, Tool: call.Action.ToolName,
		Keys: keys(&call), Issued: time.Now(),
	})
	if err != nil {
		return err
	}
	if !r.Bare {
		return home.WriteFile(b.file(r.RequestID, "json"), data, 0o600)
	}
	// Every edit has such a receipt, and none matters after a power cut, so it does not wait for the disk.
	draft := b.file(r.RequestID, "draft")
	if err := errors.Join(os.MkdirAll(b.dir, 0o700), os.WriteFile(draft, data, 0o600)); err != nil {
		return errors.Join(err, os.RemoveAll(draft))
	}
	return os.Rename(draft, b.file(r.RequestID, "json"))
}

// Empty reports whether no call is waiting for its result.
func (b *Book) Empty() bool { return len(b.records()) == 0 }

// Take removes and returns the receipt of a call that has run.
func (b *Book) Take(call approval.Call) (Receipt, bool) {
	key := parametersKey(&call)
	for _, r := range b.records() {
		// A call id is no proof: hosts repeat it, or give none.
		if r.Tool == call.Action.ToolName && r.Keys[0] == key && r.sameOrigin(&call) && b.remove(r.RequestID) {
			return r.Receipt, true
		}
	}
	return Receipt{}, false
}

// sameOrigin reports whether nothing says that call is another than r's.
func (r *record) sameOrigin(call *approval.Call) bool {
	return r.Session == call.ExecutionID && r.sameCallID(call)
}

func (r *record) sameCallID(call *approval.Call) bool {
	return r.CallID == "" || call.CallID == "" || r.CallID == call.CallID
}

// records returns the receipts, newest first, and clears out the old ones.
func (b *Book) records() []record {
	entries, _ := os.ReadDir(b.dir) // no folder, no receipts
	var records []record
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".json") {
			continue
		}
		var r record
		data, err := os.ReadFile(filepath.Join(b.dir, entry.Name()))
		switch {
		case errors.Is(err, fs.ErrNotExist): // just taken
		case wire.Unmarshal(data, &r) != nil || len(r.Keys) == 0:
			os.Remove(filepath.Join(b.dir, entry.Name()))
		case time.Since(r.Issued) > time.Duration(r.Claim.LeaseSecs)*time.Second+retention:
			b.remove(r.RequestID)
		default:
			records = append(records, r)
		}
	}
	slices.SortFunc(records, func(a, b record) int { return b.Issued.Compare(a.Issued) })
	return records
}

// remove reports whether this process was the one to remove the receipt.
func (b *Book) remove(requestID string) bool {
	if os.Remove(b.file(requestID, "json")) != nil {
		return false
	}
	for _, door := range []Door{Nested, Prompt, Proxy, Exec} {
		os.Remove(b.file(requestID, string(door)))
	}
	return true
}

func (b *Book) file(requestID, kind string) string {
	return filepath.Join(b.dir, wire.Digest(requestID)[:24]+"."+kind)
}
