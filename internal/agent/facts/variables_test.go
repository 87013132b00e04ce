package facts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestValuesAreBuiltFromEarlierOnesWithinALimit(t *testing.T) {
	text := "A=" + strings.Repeat("a", 1000) + "\n"
	for name := 'B'; name <= 'Z'; name++ { // each is 200 times the last
		text += fmt.Sprintf("%c=%s\n", name, strings.Repeat(fmt.Sprintf("${%c}", name-1), 200))
	}
	text += "STAGE=prod\nSERVER=db.${STAGE}.example\nDATABASE_URL=postgres://app:p$@${SERVER}/${UNSET}\n"
	file := filepath.Join(t.TempDir(), ".env")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, hosts, _ := new(looker).databases(file); !slices.Equal(hosts, []string{"DATABASE_URL=db.prod.example"}) {
		t.Errorf("got %q", hosts)
	}
}

func FuzzVariables(f *testing.F) {
	f.Add("export HOST='db' # main\r\nURL=\"postgres://u:p@${HOST}:5432/app\"\npassword: 'a b'")
	f.Fuzz(func(t *testing.T, text string) {
		values := map[string]string{}
		for _, pair := range assignments(text) {
			name, value, _ := strings.Cut(pair, "=")
			values[name] = expand(value, values)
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
