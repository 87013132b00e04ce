package audit

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fermata-gate/fermata/approval"
)

// history seals an event for each actor, and returns the lines and each head.
func history(t testing.TB, actors ...string) (lines []string, heads []Head) {
	t.Helper()
	heads = []Head{{}}
	for _, name := range actors {
		e := approval.Event{
			Time: time.Unix(1800000000, 0).UTC(), Type: "approval.decided", Actor: approval.Actor{Name: name},
			Detail: map[string]string{"hash": "line\nbreak \xff"}, Hash: "ignored",
		}
		line, next, err := Seal(e, heads[len(heads)-1])
		if err != nil {
			t.Fatal(err)
		}
		lines, heads = append(lines, line), append(heads, next)
	}
	return lines, heads
}

func newSigner(t testing.TB) (*Signer, string) {
	t.Helper()
	key, err := GenerateKey(rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	s, err := NewSigner(key)
	if err != nil {
		t.Fatal(err)
	}
	return s, key
}

func resaved(text string) string {
	return bom + "\r\n" + strings.ReplaceAll(text, "\n", " \r\n\r\n")
}

func TestALineCanBeCheckedWithoutThisPackage(t *testing.T) {
	lines, heads := history(t, "ana", "ben")
	var e approval.Event
	if err := json.Unmarshal([]byte(lines[1]), &e); err != nil {
		t.Fatal(err)
	}
	want := fmt.Sprintf("%x", sha256.Sum256([]byte(lines[1][:strings.LastIndex(lines[1], `,"hash":"`)])))
	if e.ID != 2 || e.PrevHash != heads[1].Hash || e.Hash != want || heads[2] != (Head{2, want}) {
		t.Errorf("got %s with head %v", lines[1], heads[2])
	}
}

func TestAnIntactLogVerifiesAgainstEveryEarlierCheckpoint(t *testing.T) {
	lines, heads := history(t, "ana", strings.Repeat("long", 50000), "cy")
	log := strings.Join(lines, "\n")
	for _, checkpoint := range heads {
		for _, text := range []string{log, resaved(log)} {
			if got, err := Verify(strings.NewReader(text), checkpoint); err != nil || got != heads[3] {
				t.Errorf("against %v: got %v, %v", checkpoint, got, err)
			}
		}
	}
}

func TestTamperingIsNamedByItsPlace(t *testing.T) {
	l, heads := history(t, "ana", "ben", "cy")
	forged, _ := history(t, "ana", "eve", "cy", "dee")
	for want, lines := range map[string][]string{
		"line 2, position 2: the event was altered":           {l[0], strings.Replace(l[1], "ben", "eve", 1), l[2]},
		"line 3, position 2: found event 3":                   {l[0], "", l[2]},
		"line 1, position 1: found event 2":                   l[1:],
		"line 2, position 2: found event 1":                   {l[0], l[0]},
		"line 3, position 3: the event does not follow":       {l[0], forged[1], l[2]},
		"line 3, position 3: the event is not the one in the": forged,
		"line 3, position 3: the log was shortened":           l[:2],
		"line 1, position 1: the log was shortened":           nil,
		"line 3, position 3: the line does not end in a hash": {l[0], l[1], l[2][:100]},
	} {
		if _, err := Verify(strings.NewReader(strings.Join(lines, "\n")), heads[3]); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestCheckpoints(t *testing.T) {
	s, key := newSigner(t)
	other, _ := newSigner(t)
	_, heads := history(t, "ana")
	var signed []byte
	for _, h := range heads {
		var err error
		if signed, err = s.Checkpoint(h); err != nil {
			t.Fatal(err)
		}
		for _, text := range []string{string(signed), resaved(string(signed)), strings.TrimSpace(string(signed))} {
			if got, err := OpenCheckpoint([]byte(text), resaved(s.VerifierKey()+"\n")); err != nil || got != h {
				t.Errorf("%q: got %v, %v", text, got, err)
			}
		}
	}
	for want, c := range map[string][2]string{
		"another key":       {string(signed), other.VerifierKey()},
		"altered":           {strings.Replace(string(signed), "\n1\n", "\n0\n", 1), s.VerifierKey()},
		"not a signed note": {"{}", s.VerifierKey()},
		"no verifier key":   {string(signed), key},
	} {
		if _, err := OpenCheckpoint([]byte(c[0]), c[1]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestReplicasWithOneKeyShareSecrets(t *testing.T) {
	s, key := newSigner(t)
	other, _ := newSigner(t)
	replica, err := NewSigner(resaved(key + "\n"))
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(s.Secret("a"), replica.Secret("a")) || s.VerifierKey() != replica.VerifierKey() {
		t.Error("one key gave two results")
	}
	if slices.Equal(s.Secret("a"), s.Secret("b")) || slices.Equal(s.Secret("a"), other.Secret("a")) {
		t.Error("a secret does not depend on both key and purpose")
	}
	if _, err := NewSigner(s.VerifierKey()); err == nil {
		t.Error("a verifier key was taken for a signing key")
	}
}

func FuzzOnlyTheTrueHistoryVerifies(f *testing.F) {
	lines, heads := history(f, "ana", "ben")
	s, _ := newSigner(f)
	signed, _ := s.Checkpoint(heads[2])
	f.Add([]byte(strings.Join(lines, "\n")))
	f.Add(signed)
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := Verify(bytes.NewReader(data), heads[2])
		if err == nil && (!bytes.Contains(data, []byte(lines[0])) || !bytes.Contains(data, []byte(lines[1]))) {
			t.Errorf("verified %q", data)
		}
		if h, err := OpenCheckpoint(data, s.VerifierKey()); err == nil && h != heads[2] {
			t.Errorf("opened %v, which was never signed", h)
		}
	})
}
