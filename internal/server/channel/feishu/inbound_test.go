package feishu

import "testing"

// The values are the sample that the service publishes.
func TestFeishusPublishedCiphertext(t *testing.T) {
	if got, err := decrypt("test key", []byte(`{"encrypt":"P37w+VZImNgPEO1RBhJ6RtKl7n6zymIbEG1pReEzghk="}`)); string(got) != "hello world" {
		t.Errorf("got %q, %v", got, err)
	}
}
