package approval

import (
	"slices"
	"strings"
	"time"
)

// A Principal is a person or an agent. To create one, only Name and Role are
// required.
type Principal struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Environment is the least that an agent's calls are judged in.
	Environment Environment `json:"environment,omitzero"`
	Groups      []string    `json:"groups,omitempty"`
	// Teams limit who sees an agent's calls: see [Principal.Sees].
	Teams []string `json:"teams,omitempty"`
	Email string   `json:"email,omitempty"`
	// Owner is the person who answers for an agent.
	Owner  string            `json:"owner,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
}

// Person reports whether p is a person, and not an agent.
func (p Principal) Person() bool { return p.Decides() || p.Role == RoleAuditor }

// Decides reports whether p is someone who can decide requests.
func (p Principal) Decides() bool { return p.Role == RoleApprover || p.Role == RoleAdmin }

// Oversees reports whether p sees everything, whatever the teams.
func (p Principal) Oversees() bool { return p.Role == RoleAdmin || p.Role == RoleAuditor }

// InTeam reports whether p is in a team, whose name may be in any letter case.
func (p Principal) InTeam(team string) bool {
	return slices.ContainsFunc(p.Teams, func(t string) bool { return strings.EqualFold(t, team) })
}

// Sees reports whether p sees another principal and, if that is an agent, all its calls.
// An agent sees only itself. A person sees every person, the agents of their own
// teams and those in no team. They also see any single request that is put to them.
func (p Principal) Sees(other Principal) bool {
	if !p.Person() {
		return p.Name == other.Name
	}
	return p.Oversees() || other.Person() || len(other.Teams) == 0 || slices.ContainsFunc(other.Teams, p.InTeam)
}

// A Member is a principal as the gate keeps it.
type Member struct {
	Principal
	CreatedAt time.Time `json:"created_at"`
	// RevokedAt is set while the principal has no access.
	RevokedAt time.Time `json:"revoked_at,omitzero"`
	// Successor stands in for a person who was offboarded, wherever the policy names them.
	Successor string `json:"successor,omitempty"`
	// Token is shown once, in the answer that creates or rotates it.
	Token string `json:"token,omitempty"`
}

// Role is what a principal may do.
type Role string

// The values of [Role].
const (
	RoleAgent    Role = "agent"    // proposes, claims and reports
	RoleApprover Role = "approver" // decides
	RoleAuditor  Role = "auditor"  // reads everything, and changes nothing
	RoleAdmin    Role = "admin"    // decides, and manages principals
)

// Names lists the values as they are written.
func (Role) Names() []string {
	return []string{"agent", "approver", "auditor", "admin"}
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (r *Role) UnmarshalText(text []byte) error {
	return readName(r, "role", text, r.Names())
}

// Offboarding names who takes over from a person who leaves.
type Offboarding struct {
	Successor string `json:"successor"`
	// DryRun changes nothing, and only says what would happen. Without a
	// Successor, it says what revoking the person would do.
	DryRun bool `json:"dry_run,omitzero"`
}

// Offboarded is the answer to an [Offboarding].
type Offboarded struct {
	Name      string `json:"name"`
	Successor string `json:"successor"`
	// Moved counts the pending requests that passed to the successor.
	Moved int `json:"moved"`
	// Stranded counts those of the person's that too few people are left to approve.
	Stranded int `json:"stranded"`
	// Grants counts the person's grants, which end.
	Grants int `json:"grants"`
	// Places are those in the policy, such as "levels.high.escalation", that meant
	// this person alone. The successor stands in there.
	Places []string `json:"places,omitempty"`
}
