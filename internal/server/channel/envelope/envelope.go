// Package envelope opens and seals the encrypted callbacks of WeCom, DingTalk and Feishu.
package envelope

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha1"
	"crypto/subtle"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/wire"
	"github.com/fermata-gate/fermata/internal/server/channel"
)

// padBlock is what WeCom and DingTalk pad to: twice the cipher's block.
const padBlock = 32

// Decrypt undoes AES-256-CBC and its padding.
func Decrypt(key [32]byte, iv, data []byte) ([]byte, error) {
	if len(data) == 0 || len(data)%aes.BlockSize != 0 {
		return nil, channel.ErrForged
	}
	block, _ := aes.NewCipher(key[:]) // the size is right
	plain := make([]byte, len(data))
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(plain, data)
	pad := int(plain[len(plain)-1])
	if pad == 0 || pad > padBlock || !bytes.HasSuffix(plain, bytes.Repeat([]byte{byte(pad)}, pad)) {
		return nil, channel.ErrForged
	}
	return plain[:len(plain)-pad], nil
}

// Encrypt pads to a multiple of size, and applies AES-256-CBC.
func Encrypt(key [32]byte, iv, plain []byte, size int) []byte {
	pad := size - len(plain)%size
	data := slices.Concat(plain, bytes.Repeat([]byte{byte(pad)}, pad))
	block, _ := aes.NewCipher(key[:]) // the size is right
	cipher.NewCBCEncrypter(block, iv).CryptBlocks(data, data)
	return data
}

// A Box is the scheme that WeCom and DingTalk share.
type Box struct {
	token    string
	key      [32]byte
	receiver string
}

// NewBox returns the box for the keys `token` and `aes_key`, or nil if there are neither.
func NewBox(keys map[string]string, receiver string) (*Box, error) {
	if keys["token"] == "" && keys["aes_key"] == "" {
		return nil, nil
	}
	key, err := base64.StdEncoding.DecodeString(keys["aes_key"] + "=")
	if err != nil || len(key) != 32 {
		return nil, wire.FieldErrorf("/aes_key", "must be the 43 characters that the service's console shows")
	} else if keys["token"] == "" {
		return nil, errors.New("`aes_key` needs `token`")
	}
	return &Box{keys["token"], [32]byte(key), receiver}, nil
}

// Sign returns the signature of a sealed message.
func (b *Box) Sign(timestamp, nonce, sealed string) string {
	parts := []string{b.token, timestamp, nonce, sealed}
	slices.Sort(parts)
	sum := sha1.Sum([]byte(strings.Join(parts, "")))
	return hex.EncodeToString(sum[:])
}

// Open checks the signature before it decrypts, so bad padding tells a forger nothing.
// A nil box takes no callbacks.
func (b *Box) Open(signature, timestamp, nonce, sealed string) ([]byte, error) {
	if b == nil {
		return nil, errors.ErrUnsupported
	}
	if subtle.ConstantTimeCompare([]byte(signature), []byte(b.Sign(timestamp, nonce, sealed))) != 1 {
		return nil, channel.ErrForged
	}
	data, _ := base64.StdEncoding.DecodeString(sealed)
	plain, err := Decrypt(b.key, b.key[:aes.BlockSize], data)
	if err != nil || len(plain) < 20 {
		return nil, channel.ErrForged
	}
	message, ours := bytes.CutSuffix(plain[20:], []byte(b.receiver))
	if !ours || uint64(len(message)) != uint64(binary.BigEndian.Uint32(plain[16:])) {
		return nil, channel.ErrForged
	}
	return message, nil
}

// Seal encrypts a message.
func (b *Box) Seal(message []byte) string {
	plain := binary.BigEndian.AppendUint32([]byte(rand.Text()[:16]), uint32(len(message)))
	return base64.StdEncoding.EncodeToString(Encrypt(b.key, b.key[:aes.BlockSize], slices.Concat(plain, message, []byte(b.receiver)), padBlock))
}
