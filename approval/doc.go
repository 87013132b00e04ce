// Package approval defines what Fermata's API exchanges.
//
// An agent proposes a [Call] within an [Execution]. Analysis finds the call's
// effects (see [Effect]), which give a [Risk], which the policy turns into a
// [Verdict]. The record of all that is a [Request]. A person answers it with
// a [Decision]; the agent then makes a [Claim] and sends a [Report] of how
// the call went. Each step is an [Event] in the audit log.
//
// The types work with encoding/json. Enumerations are read in any letter case
// and written in lower case. Their zero value means "not stated" and never
// permits anything.
package approval
