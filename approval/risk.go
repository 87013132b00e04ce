package approval

// Risk is how much harm a call can do. Values compare with < and max.
type Risk uint8

// The values of [Risk], in rising order.
const (
	Auto Risk = iota + 1
	Low
	Medium
	High
	Critical
)

// Names lists the values as they are written.
func (Risk) Names() []string { return []string{"auto", "low", "medium", "high", "critical"} }

func (r Risk) String() string { return rankName(r, r.Names()) }

// MarshalText implements [encoding.TextMarshaler].
func (r Risk) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (r *Risk) UnmarshalText(text []byte) error {
	return readRank(r, "risk level", text, r.Names(), "low_risk", "low", "high_risk", "high")
}

// Environment is where a call takes effect. Values compare with < and max.
type Environment uint8

// The values of [Environment], in rising order.
const (
	Dev Environment = iota + 1
	Staging
	Prod
)

// Names lists the values as they are written.
func (Environment) Names() []string { return []string{"dev", "staging", "prod"} }

func (e Environment) String() string { return rankName(e, e.Names()) }

// MarshalText implements [encoding.TextMarshaler].
func (e Environment) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (e *Environment) UnmarshalText(text []byte) error {
	return readRank(e, "environment", text, e.Names(), "development", "dev", "production", "prod")
}

// Radius is how far an effect reaches. Values compare with < and max.
type Radius uint8

// The values of [Radius], in rising order.
const (
	Single  Radius = iota + 1 // one file, row, table or resource
	Service                   // a whole service, database or machine
	Account                   // everything an account owns
)

// Names lists the values as they are written.
func (Radius) Names() []string { return []string{"single", "service", "account"} }

func (r Radius) String() string { return rankName(r, r.Names()) }

// MarshalText implements [encoding.TextMarshaler].
func (r Radius) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (r *Radius) UnmarshalText(text []byte) error {
	return readRank(r, "blast radius", text, r.Names(), "single_resource", "single")
}

// ActionType is the kind of an effect.
type ActionType string

// The values of [ActionType].
const (
	Read        ActionType = "read"
	WriteNew    ActionType = "write_new"
	WriteModify ActionType = "write_modify"
	Delete      ActionType = "delete"
	ExternalAPI ActionType = "external_api"
	Financial   ActionType = "financial"
	Credentials ActionType = "credentials"
)

// Names lists the values as they are written.
func (ActionType) Names() []string {
	return []string{"read", "write_new", "write_modify", "delete", "external_api", "financial", "credentials"}
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (a *ActionType) UnmarshalText(text []byte) error {
	return readName(a, "action type", text, a.Names(), "write", "write_modify")
}

// Verdict is the policy's answer to a call.
type Verdict string

// The values of [Verdict].
const (
	Allow Verdict = "allow"
	Ask   Verdict = "ask"
	Deny  Verdict = "deny"
)

// Names lists the values as they are written.
func (Verdict) Names() []string {
	return []string{"allow", "ask", "deny"}
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (v *Verdict) UnmarshalText(text []byte) error {
	return readName(v, "verdict", text, v.Names())
}

// An Effect is one thing that a call would do.
type Effect struct {
	Action       ActionType  `json:"action"`
	Target       string      `json:"target,omitempty"`
	Environment  Environment `json:"environment"`
	BlastRadius  Radius      `json:"blast_radius"`
	Irreversible bool        `json:"irreversible,omitzero"`
	// Opaque means that analysis could not see what this part does.
	Opaque    bool    `json:"opaque,omitzero"`
	RiskLevel Risk    `json:"risk_level"`
	Sentence  Message `json:"sentence"`
	// Source is the piece of the call's text that has this effect, or the
	// start of that piece if it is long.
	Source string `json:"source,omitempty"`
	// Via is set if the effect was found in a file. It leads from the call's own
	// text, through each task and script, to the line that has the effect.
	Via []Step `json:"via,omitempty"`
	// Replaces means that whatever the file Target held is gone afterwards.
	Replaces bool `json:"replaces,omitzero"`
	// Lost lists the only copies that would be gone, as the agent's side found them.
	Lost Loss `json:"lost,omitzero"`
}

// Destroys reports whether the effect deletes or replaces its target.
func (e Effect) Destroys() bool { return e.Action == Delete || e.Replaces || !e.Lost.IsZero() }

// A Message is a sentence for people. Text is its English form; Key and Args
// let it be shown in another language.
type Message struct {
	Key  string   `json:"key,omitempty"`
	Args []string `json:"args,omitempty"`
	Text string   `json:"text"`
}

func (m Message) String() string { return m.Text }
