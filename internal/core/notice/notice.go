// Package notice holds what people are told besides a request's own progress,
// such as that edits wait for their review.
//
// To add a kind of notice, list its type of event in [Events] and write a
// function here that builds it. The gate logs the event together with the
// notice, and every channel then routes, sends and retries it.
package notice

import (
	"slices"
	"strconv"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/phrase"
	"github.com/fermata-gate/fermata/internal/core/redact"
)

// Events lists the types of event that come with a notice.
var Events = []string{approval.EventReviewRequested, approval.EventReviewDecided, approval.EventReviewExpired, approval.EventFilesLost}

// A Notice is a card with a title, some lines and a link. Its text must already be masked.
type Notice struct {
	// ID and ExecutionID say what it is about.
	ID          string             `json:"id"`
	ExecutionID string             `json:"execution_id,omitempty"`
	Title       approval.Message   `json:"title"`
	Lines       []approval.Message `json:"lines,omitempty"`
	// Path is its page in the console, such as "/reviews/ID".
	Path string `json:"path,omitempty"`
	// People are the names of those whom it concerns. If there are none, it concerns everyone.
	People []string `json:"people,omitempty"`
	// Risk is compared with each route's min_risk.
	Risk approval.Risk `json:"risk,omitzero"`
	// FollowUp marks one that only closes an earlier notice. It is not sent
	// where that one has disappeared already, as on the desktop.
	FollowUp bool `json:"-"`
}

// Review returns the notice for an event that starts or ends a review's wait, and nil for any other.
func Review(eventType string, r *approval.Review) *Notice {
	if !slices.Contains(Events, eventType) {
		return nil
	}
	return &Notice{
		ID: r.ID, ExecutionID: r.ExecutionID, Path: "/reviews/" + r.ID, People: r.Assignees,
		Title: phrase.New("notice."+eventType, r.ShortID()), FollowUp: eventType == approval.EventReviewDecided,
		Lines: []approval.Message{
			phrase.New("card.agent", r.Agent),
			phrase.New("card.says", redact.String(r.Title)),
			phrase.New("notice.review.items", strconv.Itoa(len(r.Items))),
		},
	}
}
