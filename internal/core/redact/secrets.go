package redact

// Secrets lists the secrets in the string values of raw, for comparing them. A long one comes in pieces.
func Secrets(raw []byte) []string {
	var v view
	v.learn(raw)
	return v.secrets
}
