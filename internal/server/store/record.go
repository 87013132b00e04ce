package store

import (
	"context"
	"reflect"
	"strconv"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/lifecycle"
	"github.com/fermata-gate/fermata/internal/core/redact"
	"github.com/fermata-gate/fermata/internal/core/report"
	"github.com/fermata-gate/fermata/internal/core/wire"
)

// A held request is stored in two parts. Its contents are written once: see [EncodedCall].
// Each step then rewrites a narrow row of requests, and only the columns that changed,
// so that the other indexes are left alone. Any other request is one packed row.

// Bulky is the size from which a request is too slow to read, mask or encode under the log's lock.
const Bulky = 32 << 10

// stateColumns are those of requests that a step may change, in the order of [Request.columnValues].
var stateColumns = [...]string{
	"state", "risk", "like_key", "join_key", "fate", "due", "summary", "erase_at", "put_to", "environment", "deciders", "paused", "bulk", "pruned",
}

// A Record is a change to a request, encoded and ready to be saved.
type Record struct {
	kept Request
	// version and columns are those of the row that it replaces.
	version int64
	columns *[len(stateColumns)]any
	// state is the row's doc. Call is empty if the contents need no writing.
	state         string
	Call          EncodedCall
	project, task string
	losesSecrets  bool
}

// Encode prepares to replace before, which is zero for a new request, with after. It needs no transaction.
func Encode(before *Request, after *lifecycle.Request) (*Record, error) {
	rec := &Record{kept: Request{Request: after.Kept(), stored: before.stored}, version: before.Version, columns: before.columns}
	r := &rec.kept
	var err error
	if r.WasHeld() || r.contents != nil {
		err = rec.encodeParts()
	} else {
		rec.state, err = wire.MarshalString(&r.Request)
		rec.state = pack(rec.state)
	}
	if err == nil && len(rec.state) > partSize {
		rec.Call.text, err = wire.MarshalString(&r.Request)
		rec.state, rec.Call.text = allApart, "\n"+rec.Call.text
		r.contents, r.callSize = new(lifecycle.Contents), len(rec.Call.text)
	}
	if err != nil {
		return nil, err
	}
	r.size = len(rec.state) + r.callSize
	r.columns = r.columnValues()
	if before.Version == 0 {
		rec.project, rec.task = report.Project(&after.Call), report.Task(&after.Call)
	} else if r.Due().IsZero() {
		rec.losesSecrets = !reflect.DeepEqual(&r.Request, after)
	}
	return rec, nil
}

func (rec *Record) encodeParts() (err error) {
	r := &rec.kept
	contents := lifecycle.TakeContents(&r.Request.Request)
	defer contents.PutBack(&r.Request.Request)
	if !contents.Equal(r.contents) {
		if rec.Call, err = encodeCall(contents); err != nil {
			return err
		}
		r.contents, r.callSize = contents, len(rec.Call.text)
	}
	rec.state, err = wire.MarshalString(&r.Request)
	return err
}

func (r *Request) columnValues() *[len(stateColumns)]any {
	var join, like string
	var paused int64
	if r.State.Open() || r.State == approval.Rejected || len(r.Edits) > 0 {
		join = joinKey(r.Agent, r.ExecutionID, r.Origin)
	}
	if r.State != approval.Allowed || r.Fate() != "" { // nothing looks for the others by it
		like = r.Like
	}
	if r.State == approval.Pending && r.OnlyPaused {
		paused = 1
	}
	return &[...]any{
		string(r.State), int64(r.RiskLevel), like, null(join), null(string(r.Fate())), null(micros(r.Due())), r.Summary,
		null(micros(r.EraseAt())), putTo(&r.Request), int64(r.Environment), deciders(&r.Request), null(paused), bulk(r.size), int64(0),
	}
}

func bulk(size int) int64 {
	if size < Bulky {
		return 0
	}
	return int64(size)
}

// SaveRequest stores a change that the event at position made, and returns what the next change starts
// from. The write is a compare-and-set on the version. The log's lock should make that
// redundant; if it ever does not, a stale copy fails instead of winning.
func (tx *Tx) SaveRequest(ctx context.Context, rec *Record, position int64) (*Request, error) {
	r, save := &rec.kept, tx.updateRequest
	if r.Version = position; rec.version == 0 {
		r.seq, save = position, tx.insertRequest
	}
	if tx.saved[r.ID] = r; rec.losesSecrets {
		tx.removed = max(tx.removed, removedSecrets)
	}
	err := save(ctx, rec, r)
	if err == nil && rec.Call.text != "" && rec.version != 0 {
		err = tx.dropCalls(ctx, `= $1`, r.seq)
	}
	if err != nil {
		return r, err
	}
	return r, tx.addCall(ctx, r.seq, &rec.Call)
}

var insertRequest = `INSERT INTO requests (seq, last_seq, id, agent, execution_id, reopened_from, created_at, tool, doc, ` +
	strings.Join(stateColumns[:], ", ") + `)
	VALUES ($1, $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22)`

func (tx *Tx) insertRequest(ctx context.Context, rec *Record, r *Request) error {
	args := []any{r.seq, r.ID, r.Agent, r.ExecutionID, null(r.ReopenedFrom), micros(r.CreatedAt), redact.Name(r.Action.ToolName), rec.state}
	if err := tx.exec(ctx, insertRequest, append(args, r.columns[:]...)...); err != nil {
		return err
	}
	return tx.noteExecution(ctx, execution{r.Agent, r.ExecutionID, rec.project != "", rec.task != ""}, rec.project, rec.task, r.seq)
}

func (tx *Tx) updateRequest(ctx context.Context, rec *Record, r *Request) error {
	query := append(make([]byte, 0, 256), "UPDATE requests SET last_seq = $3, doc = $4"...)
	args := append(make([]any, 0, 8), r.seq, rec.version, r.Version, rec.state)
	for i, value := range r.columns {
		if old := rec.columns; old == nil || old[i] != value {
			args = append(args, value)
			query = strconv.AppendInt(append(query, ", "+stateColumns[i]+" = $"...), int64(len(args)), 10)
		}
	}
	return tx.swap(ctx, string(query)+" WHERE seq = $1 AND last_seq = $2", args...)
}
