package approval

import "time"

// A Principal is a person or an agent. To create one, only Name and Role are
// required.
type Principal struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Environment is the least that an agent's calls are judged in.
	Environment Environment `json:"environment,omitzero"`
	Groups      []string    `json:"groups,omitempty"`
	Email       string      `json:"email,omitempty"`
	// Owner is the person who answers for an agent.
	Owner  string            `json:"owner,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
}

// Person reports whether p is someone who can decide requests.
func (p Principal) Person() bool { return p.Role == RoleApprover || p.Role == RoleAdmin }

// A Member is a principal as the gate keeps it.
type Member struct {
	Principal
	CreatedAt time.Time `json:"created_at"`
	// RevokedAt is set while the principal has no access.
	RevokedAt time.Time `json:"revoked_at,omitzero"`
	// Token is shown once, in the answer that creates or rotates it.
	Token string `json:"token,omitempty"`
}

// Role is what a principal may do.
type Role string

// The values of [Role].
const (
	RoleAgent    Role = "agent"    // proposes, claims and reports
	RoleApprover Role = "approver" // decides
	RoleAdmin    Role = "admin"    // decides, and manages principals
)

// Names lists the values as they are written.
func (Role) Names() []string {
	return []string{"agent", "approver", "admin"}
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (r *Role) UnmarshalText(text []byte) error {
	return readName(r, "role", text, r.Names())
}

// Offboarding names who takes over from a person who leaves.
type Offboarding struct {
	Successor string `json:"successor"`
}

// Offboarded is the answer to an [Offboarding].
type Offboarded struct {
	Name      string `json:"name"`
	Successor string `json:"successor"`
	// Moved counts the pending requests that passed to the successor.
	Moved int `json:"moved"`
}
