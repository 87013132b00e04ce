package approval

import "time"

// A LinkOrder asks for a [SignInLink].
type LinkOrder struct {
	// Name is whom the link signs in: the caller by default. Only an admin may
	// name someone else.
	Name string `json:"name,omitempty"`
	// Next is the console's page to open afterwards, such as /requests/ID.
	Next string `json:"next,omitempty"`
}

// A SignInLink signs one person in to the console, once. Its secret is the
// URL's fragment, which a program that merely fetches the link never sends.
type SignInLink struct {
	Name      string    `json:"name"`
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expires_at"`
}

// The types of event about signing in.
const (
	EventLinkCreated = "session.link_created"
	EventAccountTied = "session.account_tied"
	EventSignedIn    = "session.started"
	EventSignedOut   = "session.ended"
)
