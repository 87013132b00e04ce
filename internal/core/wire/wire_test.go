package wire

import (
	"strings"
	"testing"
)

func TestAFaultIsNamedInTermsOfTheJSON(t *testing.T) {
	for body, want := range map[string]string{
		`{"secs":1.5}`:        `"/secs": expected a whole number`,
		`{"secs":"1"}`:        `"/secs": wrong type: expected a number`,
		`{"Secs":1}`:          `"/Secs": unknown key`,
		`{"secs":1,"secs":2}`: `"/secs": repeated key`,
	} {
		var v struct {
			Secs int `json:"secs"`
		}
		if err := Strict([]byte(body), &v); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", body, err, want)
		}
	}
}
