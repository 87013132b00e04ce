package audit

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
)

const (
	keyName = "fermata"
	// origin is a checkpoint's first line. Its position and hash follow.
	origin = "fermata audit log v1"
	// noHash stands for the hash of the empty log, since a note's text ends at
	// a blank line.
	noHash = "-"
)

// GenerateKey returns a new signing key, as text. It is a secret.
func GenerateKey(rand io.Reader) (string, error) {
	key, _, err := note.GenerateKey(rand, keyName)
	if err != nil {
		return "", fmt.Errorf("generate a signing key: %w", err)
	}
	return key, nil
}

// A Signer holds the signing key. It is safe for concurrent use.
type Signer struct {
	signer      note.Signer
	seed        []byte
	verifierKey string
}

// NewSigner reads a key made by [GenerateKey].
func NewSigner(key string) (*Signer, error) {
	key = string(trim([]byte(key)))
	signer, err := note.NewSigner(key)
	if err != nil {
		return nil, errors.New("the signing key is damaged or is no signing key: it should be one line that starts with PRIVATE+KEY+")
	}
	// The note package has checked the form PRIVATE+KEY+name+hash+base64, but
	// offers no way from a signer to its public half.
	data, err := base64.StdEncoding.DecodeString(strings.SplitN(key, "+", 5)[4])
	if err != nil {
		return nil, fmt.Errorf("decode the signing key: %w", err)
	}
	seed := data[1:] // after the algorithm's number
	public := ed25519.NewKeyFromSeed(seed).Public().(ed25519.PublicKey)
	verifierKey, err := note.NewEd25519VerifierKey(signer.Name(), public)
	if err != nil {
		return nil, fmt.Errorf("derive the verifier key: %w", err)
	}
	return &Signer{signer: signer, seed: seed, verifierKey: verifierKey}, nil
}

// VerifierKey returns the public key that [OpenCheckpoint] takes.
func (s *Signer) VerifierKey() string { return s.verifierKey }

// Secret returns 32 bytes that depend on the key and on purpose alone, so that
// replicas agree on them. They reveal neither the key nor another purpose's.
func (s *Signer) Secret(purpose string) []byte {
	mac := hmac.New(sha256.New, s.seed)
	mac.Write([]byte("fermata secret: " + purpose))
	return mac.Sum(nil)
}

// Checkpoint returns h as a signed note.
func (s *Signer) Checkpoint(h Head) ([]byte, error) {
	text := fmt.Sprintf("%s\n%d\n%s\n", origin, h.Position, cmp.Or(h.Hash, noHash))
	signed, err := note.Sign(&note.Note{Text: text}, s.signer)
	if err != nil {
		return nil, fmt.Errorf("sign the checkpoint: %w", err)
	}
	return signed, nil
}

// OpenCheckpoint returns the head in a checkpoint, if verifierKey signed it.
func OpenCheckpoint(signed []byte, verifierKey string) (Head, error) {
	verifier, err := note.NewVerifier(string(trim([]byte(verifierKey))))
	if err != nil {
		return Head{}, errors.New("the key is damaged or is no verifier key: it should be one line that starts with " + keyName + "+")
	}
	n, err := note.Open(asSigned(signed), note.VerifierList(verifier))
	if _, ok := errors.AsType[*note.UnverifiedNoteError](err); ok {
		return Head{}, errors.New("the checkpoint was signed with another key")
	} else if _, ok := errors.AsType[*note.InvalidSignatureError](err); ok {
		return Head{}, errors.New("the checkpoint was altered: it does not match its signature")
	} else if err != nil {
		return Head{}, fmt.Errorf("the checkpoint is not a signed note: %w", err)
	}
	if lines := strings.Split(n.Text, "\n"); len(lines) > 3 && lines[0] == origin {
		if position, err := strconv.ParseInt(lines[1], 10, 64); err == nil && position >= 0 {
			return Head{Position: position, Hash: strings.TrimPrefix(lines[2], noHash)}, nil
		}
	}
	return Head{}, errors.New("the signed note is not a checkpoint of an audit log")
}

// asSigned undoes what saving does to a note's line ends and blank lines: the
// text has none of the latter, and one parts it from the signatures.
func asSigned(saved []byte) []byte {
	var text, signatures []byte
	for line := range bytes.Lines(saved) {
		if line = trim(line); bytes.HasPrefix(line, []byte("— ")) {
			signatures = append(append(signatures, line...), '\n')
		} else if len(line) > 0 {
			text = append(append(text, line...), '\n')
		}
	}
	return append(append(text, '\n'), signatures...)
}
