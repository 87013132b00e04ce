package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/client"
	"github.com/fermata-gate/fermata/internal/server"
)

// startGate runs a gate for an example. A program would use FERMATA_URL and
// FERMATA_TOKEN instead.
func startGate() (agent, person *client.Client, stop func()) {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	gate, err := server.Start(context.Background(), server.Options{Listen: "127.0.0.1:0", DataDir: dir})
	check(err)
	return client.New(gate.URL, gate.AgentToken), client.New(gate.URL, gate.AdminToken), func() {
		gate.Close()
		os.RemoveAll(dir)
	}
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func ExampleClient_Do() {
	ctx := context.Background()
	agent, person, stop := startGate()
	defer stop()

	call := approval.Call{
		Action:     approval.Action{ToolName: approval.ToolSQL},
		Parameters: json.RawMessage(`{"query": "DROP TABLE orders"}`),
	}
	runQuery := func(_ context.Context, parameters json.RawMessage) (any, error) {
		var p struct{ Query string }
		if err := json.Unmarshal(parameters, &p); err != nil {
			return nil, err
		}
		fmt.Println("running", p.Query)
		return "done", nil
	}
	// Somewhere, a person corrects the call and approves it.
	correct := client.OnHeld(func(r *approval.Request) {
		_, err := person.Decide(ctx, r.ID, approval.Decision{
			Decision:   approval.Approve,
			Parameters: json.RawMessage(`{"query": "DROP TABLE orders_old"}`),
		})
		check(err)
	})

	r, err := agent.Do(ctx, call, runQuery, correct)
	check(err)
	fmt.Println(r.State)
	// Output:
	// running DROP TABLE orders_old
	// completed
}

func ExampleWithUndo() {
	ctx := context.Background()
	agent, person, stop := startGate()
	defer stop()

	call := approval.Call{
		Action:           approval.Action{ToolName: approval.ToolSQL},
		Parameters:       json.RawMessage(`{"query": "DROP TABLE orders"}`),
		FallbackOnReject: approval.Rollback,
	}
	drop := func(context.Context, json.RawMessage) (any, error) {
		fmt.Println("dropping")
		return nil, nil
	}
	undo := client.WithUndo(func(context.Context) error {
		fmt.Println("switching the readers back")
		return nil
	})
	refuse := client.OnHeld(func(r *approval.Request) {
		_, err := person.Decide(ctx, r.ID, approval.Decision{Decision: approval.Reject, Reason: "billing still reads it"})
		check(err)
	})

	r, err := agent.Do(ctx, call, drop, undo, refuse)
	if errors.Is(err, client.ErrRejected) {
		fmt.Println("rejected:", r.Reason) // err.Error() is the sentence for the model
	}
	// Output:
	// switching the readers back
	// rejected: billing still reads it
}

func ExampleClient_Events() {
	ctx := context.Background()
	agent, _, stop := startGate()
	defer stop()
	_, err := agent.Propose(ctx, approval.Call{
		Action:     approval.Action{ToolName: approval.ToolSQL},
		Parameters: json.RawMessage(`{"query": "DROP TABLE orders"}`),
	})
	check(err)

	// Save the ID of the last event handled, and pass it in place of 0 next time.
	for event, err := range agent.Events(ctx, 0) {
		check(err)
		if event.Type == approval.EventRequested {
			fmt.Println("waiting:", event.Subject.Summary)
			break
		}
	}
	// Output: waiting: DROP TABLE orders
}
