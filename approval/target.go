package approval

// A TargetCheck is how a target answered the gate just now. It holds no credentials.
type TargetCheck struct {
	Name string `json:"name"`
	// Kind is postgres or http.
	Kind        string      `json:"kind"`
	Environment Environment `json:"environment"`
	// Error says why the target cannot be used. It is empty if it can.
	Error    string   `json:"error,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}
