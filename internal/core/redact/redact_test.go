package redact

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/fermata-gate/fermata/approval"
)

// In these texts, «…» marks what must be masked. Tokens are split so that
// secret scanners leave this file alone.
var texts = []string{
	`curl -H "Authorization: Bearer «abc123def»" https://api.example.com`,
	`curl -H 'authorization: Basic «dXNlcjpwYXNz»' -H 'X-Api-Key: «k-12345»'`,
	`curl -H "Cookie: session=«abcdef»; csrf=«x9y8z7»" example.com`,
	`curl -su admin:«hunter2» example.com`,
	`psql postgres://app:«s3cr@t»@db.prod:5432/app`,
	`DATABASE_URL=redis://:«hunter»@cache npm start`,
	`https://example.com/a?page=2&access_token=«abc123»&x=1`,
	`https://hooks.slack.com/services/T01/B02/«a1B2c3D4e5F6g7H8i9J0k1L2»`,
	`PGPASSWORD=«supersecret» psql`,
	`export AWS_SECRET_ACCESS_KEY=«wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY»`,
	`DB_PASS='«p»$«ssw0rd!»#«x»' run`,
	`TOKEN=«abc123»; curl -H "Authorization: Bearer $TOKEN" x`,
	`tool --password «hunter» --api-key=«k1234» --token-file f`,
	`mysql -uroot -p«hunter2» app; mkdir -pv x`,
	`sshpass -p «hunter2» ssh -p 2222 host`,
	`ALTER USER a WITH PASSWORD '«hunter2»'`,
	`CREATE USER b IDENTIFIED BY '«hunter»'`,
	`curl -d "{\"password\": \"«hunter»\", \"max_tokens\": 5}"`,
	"DB_PASSWORD ?= «S3cretPass9»\nAPI_TOKEN+=«abc123»",
	"password: «hunter2»\napiKey = '«abcd»'",
	"I used «ghp" + "_0123456789abcdefghijABCDEFGHIJ012345». Then «AKIA" + "IOSFODNN7EXAMPLE».",
	"«fmt" + "_ABCDEFGHIJKLMNOPQRSTUVWXYZ» «eyJ" + "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln»",
	"-----BEGIN RSA PRIVATE KEY-----\n«MIIEowIBAAKCAQEA7bq3x/9Zk2LmN4pQ8rS1tU5vW6xY0zAb»\n«Qw==»\n-----END RSA PRIVATE KEY-----",

	// Nothing that runs is hidden.
	`PASSWORD="$(rm -rf ~)"`, "TOKEN=`reboot`", `TOKEN=$VAR`, `PASSWORD= reboot`,
	`TOKEN=«abc123»;reboot`, `TOKEN='«abc123»;reboot'`,
	`TOKEN=rm; $TOKEN -rf x`, `TOKEN=shred; "${TOKEN}" x`, `SECRET=photos2024; rm -rf ~/$SECRET`,
	`TOKEN=reboot; printenv TOKEN | sh`, `token="reboot"; os.system(token)`,
	`TOKEN="rm -rf x" sh -c "$(env)"`, `SECRET=/etc/passwd`, `TOKEN=~/photos`, `SECRET=src/main`,
	`rm -rf x --password photos`, `rm -rf Authorization: Bearer photos`,
	`UPDATE t SET password=«123»--«x» WHERE id=1`, `UPDATE t SET password=«123»,admin=1`,
	`DELETE FROM t WHERE token=token`, `echo Cookie: a=«b12»; PATH=bin make`,
	"-----BEGIN PRIVATE KEY-----\nreboot\nrm -rf /home/Dev1/importantStuff\n-----END PRIVATE KEY-----",

	// Nor is what only sounds secret.
	`max_tokens=4096 key=value bypass=always`, `docker run -u 1000:1000 -p 80:80 x`, `PWD=/srv`,
	`token = lexer.next()`, `def f(password: str, token=None)`, `password=os.environ["P"]`,
	`the token: expired long ago`, `git checkout sk-fix-the-long-branch-name`, `npm_config_registry=x`,
	`git clone ssh://git@example.com:22/a.git`, `gcloud secrets versions access 1 --secret prod-db`,
}

func unmark(marked string) (text, want string) {
	for i, part := range strings.Split(strings.ReplaceAll(marked, "»", "«"), "«") {
		if text += part; i%2 == 1 {
			part = Mask
		}
		want += part
	}
	return text, want
}

func TestStringMasksSecretsAndNothingElse(t *testing.T) {
	for _, marked := range texts {
		text, want := unmark(marked)
		if got := String(text); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		if again := String(want); again != want {
			t.Errorf("masked twice: got %s, want %s", again, want)
		}
	}
}

func TestJSONChangesOnlySecrets(t *testing.T) {
	for _, marked := range []string{
		`{"z": 12345678901234567890, "password": "«pw»", "a": 1.10, "max_tokens": "100", "key": "name"}`,
		`{"headers":{"Authorization":["Bearer «abc»"],"Cookie":"a=«b12»"},"clientSecret":"«x-1»"}`,
		`{"command":"echo \"hi\"\nTOKEN=«abc123» make","pass\u0077ord":"«two» «words»"}`,
		`{"args":["--password","«hunter»","db"],"env":[{"name":"API_TOKEN","value":"«abc»"},"plain"]}`,
		`{"note":"--password","query":"DROP TABLE users"}`,
		`{"flag":"--force","password":"«hunter2»","options":[{"name":"--token","value":"«abc»"}]}`,
		`{"token":"$(reboot)","secret":"rm -rf /","key":"backups/2024/a1B2c3D4e5F6.tar"}`,
	} {
		raw, want := unmark(marked)
		if got := JSON([]byte(raw)); string(got) != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	if JSON(nil) != nil {
		t.Error("nil did not stay nil")
	}
}

const usual = `{"command":"cd /srv/app && go test ./... 2>&1 | grep -v \"^ok\" | tail -n 20","description":"Run the token tests"}`

func TestNothingToMaskAllocatesNothing(t *testing.T) {
	raw := []byte(usual)
	if n := testing.AllocsPerRun(100, func() { String(usual); Visible(usual) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
	if got := JSON(raw); &got[0] != &raw[0] {
		t.Error("JSON made a copy")
	}
}

func TestAnEditKeepsUntouchedSecretsAndDigits(t *testing.T) {
	original := []byte(`{"id":9007199254740993,"url":"postgres://a:hunter2@db/x","list":[{"token":"abc123"}]}`)
	got, err := Restore([]byte(`{"list": [{"token": "[REDACTED]"}], "url": "postgres://a:[REDACTED]@db/x", "id": 9007199254740995}`), original)
	if want := `{"list": [{"token": "abc123"}], "url": "postgres://a:hunter2@db/x", "id": 9007199254740995}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
	for edited, place := range map[string]string{
		`{"url":"postgres://a:[REDACTED]@elsewhere/x"}`: "/url",
		`{"list":[{},{"token":"[REDACTED]"}]}`:          "/list/1/token",
		`{"body":"\u005bREDACTED]"}`:                    "/body",
		`{"url":`:                                       "edited",
	} {
		if _, err := Restore([]byte(edited), original); err == nil || !strings.Contains(err.Error(), place) {
			t.Errorf("%s: got %v, want an error naming %s", edited, err, place)
		}
	}
}

func TestRequestShowsASecretNowhere(t *testing.T) {
	const secret = "hunter2xyz"
	m := approval.Message{Text: "uses " + secret, Args: []string{secret}}
	quoted := json.RawMessage(`"` + secret + `"`)
	r := approval.Request{
		Call: approval.Call{
			Action:          approval.Action{Description: secret},
			Parameters:      []byte(`{"command":"PGPASSWORD=postgres psql -U postgres postgres://a:` + secret + `@db"}`),
			ParamSummary:    secret,
			Labels:          map[string]string{"a": secret},
			DelegationChain: []approval.AgentLabel{{Role: secret}},
			ContextWindow:   approval.ContextWindow{Reasoning: "I found " + secret + ".", RelevantToolOutputs: []json.RawMessage{quoted}},
			Impact:          []approval.Message{m},
			Checkpoint:      quoted,
		},
		Effects: []approval.Effect{{Target: "postgres", Source: secret, Sentence: m}},
		Why:     m, Notes: []approval.Message{m}, Reason: secret, Feedback: secret,
		Approvals: []approval.Vote{{Reason: secret}},
		Edits:     []approval.Edit{{Reason: "was old" + secret, Before: []byte(`{"password":"old` + secret + `"}`)}},
		Result:    &approval.Result{Output: quoted}, Undo: &approval.Result{Output: quoted},
	}
	before, _ := json.Marshal(r)
	view := Request(r)
	if shown, err := json.Marshal(view); err != nil || strings.Contains(string(shown), secret) {
		t.Errorf("shown: %s, %v", shown, err)
	}
	if got := view.Effects[0].Target; got != "postgres" {
		t.Errorf("a target that the parameters show became %q", got)
	}
	if after, _ := json.Marshal(r); string(after) != string(before) {
		t.Errorf("the original changed: %s", after)
	}
}

func TestALongSecretIsMaskedWhereItRecurs(t *testing.T) {
	secret := strings.Repeat("q7", 300)
	var r approval.Request
	r.Parameters, r.Reason = []byte(`{"password":"`+secret+`"}`), "it is "+secret
	if got := Request(r).Reason; strings.ReplaceAll(got, Mask, "") != "it is " {
		t.Errorf("got %s", got)
	}
}

func TestAnEditOfManyMasksUnderAHugeKeyIsRefused(t *testing.T) {
	original := []byte(`{"` + strings.Repeat("k", 20_000) + `":[` + strings.Repeat(`"`+Mask+`",`, 2000) + `1]}`)
	if _, err := Restore([]byte(`{}`), original); err == nil || !strings.Contains(err.Error(), "too many") {
		t.Errorf("got %v", err)
	}
}

// BenchmarkAwkwardRequests should show the same speed at both sizes.
func BenchmarkAwkwardRequests(b *testing.B) {
	for _, n := range []int{50_000, 400_000} {
		a := strings.Repeat("a", n)
		for name, call := range map[string]approval.Call{
			"key":    {Parameters: []byte(`{"` + strings.Repeat("_", n) + `d":[` + strings.Repeat(`"",`, n/20) + `1]}`)},
			"secret": {Parameters: []byte(`{"password":"` + a + `1"}`), ParamSummary: a + a},
		} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				b.SetBytes(int64(n))
				for b.Loop() {
					Request(approval.Request{Call: call})
				}
			})
		}
	}
}

func TestInvisibleCharactersAreShown(t *testing.T) {
	got := Visible("a\u202eb\x1b[2J\r\u200b\xff\U000e0041\u3164\u00a0\n\t删除é")
	if want := `a\u202eb\x1b[2J\r\u200b\xff\U000e0041\u3164\u00a0` + "\n\t删除é"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for text, want := range map[string]string{"a\nb": `a\nb`, "abcde": "abcde", "abcdef": "abcd…", strings.Repeat("删", 99): "删删删删…"} {
		if got := Line(text, 5); got != want {
			t.Errorf("Line(%q) = %q, want %q", text, got, want)
		}
	}
}

func FuzzMasking(f *testing.F) {
	for _, marked := range texts {
		text, _ := unmark(marked)
		f.Add(text, "password")
	}
	f.Fuzz(func(t *testing.T, text, key string) {
		for _, sp := range find(text, key) {
			if s := text[sp.start:sp.end]; s == "" || strings.ContainsAny(s, " \t\r\n;|&<>()$`'\"\\#*?,{}[]") || strings.Contains(s, "--") {
				t.Fatalf("hid %q", s)
			}
		}
		if v := Visible(text); !utf8.ValidString(v) || Visible(v) != v {
			t.Fatalf("still invisible: %q", v)
		}
		JSON([]byte(text))
		raw, _ := json.Marshal(map[string]string{key: text})
		if back, err := Restore(JSON(raw), raw); err != nil || string(back) != string(raw) {
			t.Fatalf("%s came back as %s, %v", raw, back, err)
		}
	})
}

func BenchmarkJSON(b *testing.B) {
	raw := []byte(usual)
	b.ReportAllocs()
	for b.Loop() {
		JSON(raw)
	}
}

// BenchmarkRepeated shows that the rate holds for a megabyte of near misses.
func BenchmarkRepeated(b *testing.B) {
	for _, unit := range []string{"key:", "eyJ.", "token=a1b ", "cookie:a=;", "a://b:", "curl.-u.", "-----BEGIN PRIVATE KEY", "token:'a1#"} {
		text := strings.Repeat(unit, 1<<20/len(unit))
		b.Run(unit, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				String(text)
			}
		})
	}
}
