package facts

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func hostsIn(t *testing.T, text string) ([]string, bool) {
	file := filepath.Join(t.TempDir(), ".env")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	_, hosts, ok := new(looker).databases(file)
	return hosts, ok
}

func TestValuesAreBuiltFromEarlierOnesWithinALimit(t *testing.T) {
	hosts, _ := hostsIn(t, "STAGE=prod\nSERVER=db.${STAGE}.example\nDATABASE_URL=postgres://app:p$@${SERVER}/${UNSET}\n")
	if !slices.Equal(hosts, []string{"DATABASE_URL=db.prod.example"}) {
		t.Errorf("got %q", hosts)
	}
	swelling := "A=" + strings.Repeat("a", 1000) + "\nB=" + strings.Repeat("${A}", 200) + "\nC=" + strings.Repeat("${B}", 200)
	if _, ok := hostsIn(t, swelling); ok {
		t.Error("a file whose values multiply was read")
	}
}

func FuzzVariables(f *testing.F) {
	f.Add("export HOST='db' # main\r\nURL=\"postgres://u:p@${HOST}:5432/app\"\npassword: 'a b'")
	f.Fuzz(func(t *testing.T, text string) {
		values := map[string]string{}
		for _, pair := range assignments(text) {
			name, value, _ := strings.Cut(pair, "=")
			values[name], _ = expand(value, values)
			if host := hostOf("postgres://app:" + values[name] + "@db.example/app"); host != "db.example" {
				t.Errorf("with the password %q, the host is %q", values[name], host)
			}
			hostOf(values[name])
		}
		if masked := maskAssigned(`password = "correct horse" # ` + text); strings.HasPrefix(masked, `password = "correct`) {
			t.Errorf("not masked: %q", masked)
		}
	})
}
