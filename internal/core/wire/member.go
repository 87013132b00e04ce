package wire

// Member returns a JSON object with one string in it, such as the parameters
// of a shell call.
func Member(name, value string) []byte {
	data, _ := Marshal(map[string]string{name: value}) // strings always encode
	return data
}
