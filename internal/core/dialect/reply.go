package dialect

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/sse"
)

// A Response is what came back over HTTP, decompressed.
type Response struct {
	Status      int
	ContentType string
	Body        []byte
	// Cut is why the body stopped short, if it did. After the reply's own end
	// marker it means nothing, since clients may hang up there.
	Cut approval.Ending
}

// A Reply is what a model said.
type Reply struct {
	Text, Reasoning string
	// Tidy is true if any reasoning came first, and then one block of text.
	Tidy   bool
	Ending approval.Ending
	// Fault explains any ending but a normal stop.
	Fault string
}

// An assembly is a reply so far.
type assembly struct {
	text, reasoning strings.Builder
	block           [2]int // the place of the last text
	untidy, refused bool
	// finish is the provider's word for why it stopped, and failure its error.
	finish, failure string
	// done is set by the end marker, or by an error.
	done bool
}

func (a *assembly) say(block [2]int, text string) {
	if text != "" {
		a.untidy = a.untidy || a.text.Len() > 0 && block != a.block
		a.block = block
		a.text.WriteString(text)
	}
}

func (a *assembly) think(text string) {
	a.untidy = a.untidy || text != "" && a.text.Len() > 0
	a.reasoning.WriteString(text)
}

func (a *assembly) refuse(text string) {
	a.refused = a.refused || text != ""
	a.say(a.block, text)
}

func (a *assembly) fail(cause string) { a.failure, a.done = cmp.Or(cause, "no cause was given"), true }

// ReadReply reads a reply, streamed or not, as far as it goes.
func (d Dialect) ReadReply(r Response) Reply {
	if r.Status/100 != 2 {
		excerpt := strings.ToValidUTF8(string(r.Body), "\uFFFD")
		return Reply{Ending: approval.EndError, Fault: strings.TrimSpace(fmt.Sprintf("HTTP %d %s", r.Status, excerpt))}
	}
	var a assembly
	var err error
	event, whole := a.chatEvent, a.chatEvent
	switch d {
	case Responses:
		event, whole = a.responsesEvent, a.responsesWhole
	case Messages:
		event, whole = a.messagesEvent, a.messagesWhole
	}
	if strings.HasPrefix(strings.ToLower(r.ContentType), "text/event-stream") {
		// A last event needs its line end, but not the blank line after it.
		events := sse.NewReader(bytes.NewReader(r.Body))
		for more := true; more && err == nil && !a.done; {
			e, end := events.Read()
			if more = end == nil; len(bytes.TrimSpace(e.Data)) > 0 {
				err = event(bytes.TrimSpace(e.Data))
			}
		}
	} else if err = whole(r.Body); err == nil {
		a.done = true
	} else if r.Cut != "" {
		err = nil // the cut explains it
	}

	reply := Reply{Text: a.text.String(), Reasoning: a.reasoning.String(), Tidy: !a.untidy}
	switch {
	case err != nil:
		reply.Ending, reply.Fault = approval.EndUnreadable, err.Error()
	case a.failure != "":
		reply.Ending, reply.Fault = approval.EndError, a.failure
	case !a.done:
		reply.Ending, reply.Fault = cmp.Or(r.Cut, approval.EndTruncated), "the reply stopped before its end"
	case a.refused:
		reply.Ending, reply.Fault = approval.EndRefusal, "the model refused"
	default:
		if reply.Ending = ending(a.finish); reply.Ending != approval.EndStop {
			reply.Fault = fmt.Sprintf("the finish reason is %.80q", a.finish)
		}
	}
	return reply
}

// ending translates the finish reasons of all three dialects.
func ending(finish string) approval.Ending {
	switch finish {
	case "stop", "end_turn", "stop_sequence", "completed":
		return approval.EndStop
	case "length", "max_tokens", "max_output_tokens", "model_context_window_exceeded":
		return approval.EndLength
	case "tool_calls", "function_call", "tool_use":
		return approval.EndToolCalls
	case "content_filter", "refusal":
		return approval.EndRefusal
	default:
		return approval.EndError
	}
}
