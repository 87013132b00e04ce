package lifecycle

import (
	"reflect"
	"testing"

	"github.com/fermata-gate/fermata/approval"
)

// Stored contents are read straight into a request, so a name that differed would lose a field.
func TestContentsHaveTheRequestsOwnNames(t *testing.T) {
	for field := range reflect.TypeFor[Contents]().Fields() {
		own, _ := reflect.TypeFor[approval.Request]().FieldByName(field.Name)
		if field.Name != "Action" && (own.Tag != field.Tag || own.Type != field.Type) {
			t.Errorf("%s is %s `%s` in a request", field.Name, own.Type, own.Tag)
		}
	}
}
