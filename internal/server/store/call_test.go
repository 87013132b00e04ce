package store

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
)

// longText is a JSON string of several parts, with characters that straddle their ends.
func longText(word string) json.RawMessage {
	return []byte(`"` + strings.Repeat(word+"字", partSize/2) + `"`)
}

// staged encodes a change to a request, and writes its call ahead.
func staged(t *testing.T, s *Store, r Request) change {
	t.Helper()
	rec, err := Encode(&r, &r.Request)
	must(t, err)
	must(t, s.Stage(t.Context(), &rec.Call))
	return func(ctx context.Context, tx *Tx) error {
		position, err := tx.Append(ctx, approval.Event{Type: "test", Subject: r.Subject()})
		if err == nil {
			_, err = tx.SaveRequest(ctx, rec, position)
		}
		return err
	}
}

func wantLargeCalls(t *testing.T, s *Store, want int) {
	t.Helper()
	for _, query := range []string{`SELECT count(*) FROM large_calls`, `SELECT count(DISTINCT call_id) FROM call_parts`} {
		if n, err := one(t.Context(), s.Reader, plain[int], query); err != nil || n != want {
			t.Errorf("%s gives %d (%v), want %d", query, n, err, want)
		}
	}
}

func TestACallComesBackWholeAsItGrowsAndShrinks(t *testing.T) {
	eachDatabase(t, func(t *testing.T, o Options) {
		s, ctx := open(t, o), t.Context()
		r := pending(NewID(), "bot")
		for i, step := range []struct {
			parameters, output json.RawMessage
			large              int
		}{
			{longText("first"), nil, 1},
			{longText("second"), nil, 1},
			{[]byte(`{}`), nil, 0},
			{[]byte(`{}`), longText("output"), 1},
			{[]byte(`{}`), nil, 0},
			{longText("third"), longText("output"), 1},
		} {
			r.Parameters, r.Result = step.parameters, &approval.Result{Output: step.output}
			if i%2 == 0 {
				must(t, s.Update(ctx, staged(t, s, r)))
			} else {
				must(t, s.Update(ctx, save(r)))
			}
			var err error
			r, err = s.Request(ctx, r.ID)
			must(t, err)
			if string(r.Parameters) != string(step.parameters) || string(r.Result.Output) != string(step.output) {
				t.Errorf("step %d reads back %.20s and %.20s", i, r.Parameters, r.Result.Output)
			}
			wantLargeCalls(t, s, step.large)
		}
	})
}

func TestAModelsDenialOfALargeCallStillCountsOnceItsSecretsAreErased(t *testing.T) {
	eachDatabase(t, func(t *testing.T, o Options) {
		s, ctx := open(t, o), t.Context()
		r := pending(NewID(), "bot")
		r.Parameters, r.State, r.ModelDenied = longText("denied"), approval.Rejected, true
		must(t, s.Update(ctx, save(r)))
		remnant, err := NewRemnant(r.Request)
		must(t, err)
		must(t, s.Update(ctx, func(ctx context.Context, tx *Tx) error {
			_, err := tx.saveRemnant(ctx, remnant, `erase_at = NULL`, `pruned = 0`)
			return err
		}))
		if n, err := s.ModelDenials(ctx, "bot", r.CreatedAt); n != 1 || err != nil {
			t.Errorf("%d denials (%v), want 1", n, err)
		}
	})
}

func TestPartsThatNoRequestTookAreDeletedAndCannotBeTakenThen(t *testing.T) {
	eachDatabase(t, func(t *testing.T, o Options) {
		var ahead atomic.Int64
		o.Clock = func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
		s, ctx := open(t, o), t.Context()
		kept, late := pending(NewID(), "bot"), pending(NewID(), "bot")
		kept.Parameters, late.Parameters = longText("kept"), longText("late")
		saveKept, saveLate := staged(t, s, kept), staged(t, s, late)
		must(t, s.DeleteLooseParts(ctx))
		wantLargeCalls(t, s, 2)

		must(t, s.Update(ctx, saveKept))
		ahead.Store(int64(2 * stagedLife))
		must(t, s.DeleteLooseParts(ctx))
		wantLargeCalls(t, s, 1)
		if err := s.Update(ctx, saveLate); !errors.Is(err, errStale) {
			t.Errorf("a request whose call is gone was saved with %v", err)
		}
		if r, err := s.Request(ctx, kept.ID); err != nil || string(r.Parameters) != string(kept.Parameters) {
			t.Errorf("the other request reads back %.20s, %v", r.Parameters, err)
		}
	})
}
