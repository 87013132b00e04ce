package store

import (
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
	"sync"
)

// Most of a database is allowed calls, and most of their JSON is the same few
// phrases. Packing replaces those with two bytes each, and does the same to a
// long string that has come before. Digests are written in base 64. Unlike compression, it leaves text that
// both databases store as text, and in which every word can still be found.
//
// JSON has no control characters of its own, so plain JSON unpacks to itself.
const (
	phraseMark = "\x01"
	repeatMark = "\x02"
	hexMark    = "\x03"
	// A code is a mark and one of maxCodes letters.
	firstCode, maxCodes = '#', '~' - '#'
	// minRepeat is the length of the shortest string that is remembered.
	minRepeat = 8
	// minDigest is the length of the shortest digest, in bytes.
	minDigest = 16
	// maxPacked is the length from which packing would gain too little.
	maxPacked = 8 << 10
)

// phrases are part of the database's format. Never change or move one; add any at the end.
var phrases = [...]string{
	`{"request":{"id":"`, `","state":"allowed","agent":"`, `","action":{"tool_name":"`, `","description":"`, `"},"parameters":{"command":"`,
	`"},"parameters":{"path":"`, `"},"parameters":{`, `},"execution_id":"`, `","call_id":"`, `","labels":{"host":"`, `","host_tool":"`,
	`,"workspace":{"cwd":"`, `","root":"`, `","home":"`, `,"proposed_by":{"agent_name":"`, `{"kind":"`, `","path":"`,
	`,"fallback_on_reject":"notify","modification_allowed":true,"revision":1,"digest":"`, `","like":"`, `","effects":[{"action":"`,
	`","target":"`, `,"blast_radius":"single"`, `,"sentence":{"key":"effect.`, `","args":["`, `"],"text":"`, `"},"source":"`,
	`],"why":{"key":"why.`, `The risk is `, ` asks from medium."`, `},"policy_version":`,
	`,"whitelist_hit":false,"quorum":0,"approvals":[],"assignees":[],"escalation_level":0,"outcome":null,"reason":"`,
	`","created_at":"20`, `","updated_at":"`, `"},"origin":"`, `","summary":"`, `auto","dev","medium`, `low","dev","medium`,
	`","owner":"`, `,"erasable":true}`, `,"environment":"dev"`, `,"environment":"`, `,"risk_level":"auto"`, `,"risk_level":"low"`,
	`,"time":"20`, `Z","type":"approval.allowed","subject":{"request_id":"`, `Z","type":"approval.completed","subject":{"request_id":"`,
	`","execution_id":"`, `","agent":"`, `","tool":"`, `,"digest":"`, `","revision":1,"state":"allowed","summary":"`,
	`"},"actor":{"name":"`, `","method":"token"}`, `,"prev_hash":"`, `","hash":"`, `","state":"allowed`,
}

var replacers = sync.OnceValues(func() (packer, unpacker *strings.Replacer) {
	var there, back []string
	for i, phrase := range phrases {
		code := phraseMark + string(rune(firstCode+i))
		there, back = append(there, phrase, code), append(back, code, phrase)
	}
	return strings.NewReplacer(there...), strings.NewReplacer(back...)
})

// pack returns JSON in a shorter form, which [unpack] turns back into the same bytes.
func pack(text string) string {
	if len(text) > maxPacked {
		return text
	}
	packer, _ := replacers()
	return packer.Replace(eachValue(text, func(value string, earlier []string) (put, plain string) {
		if i := slices.Index(earlier, value); i >= 0 {
			return repeatMark + string(rune(firstCode+i)), value
		}
		if sum, err := hex.DecodeString(value); err == nil && len(sum) >= minDigest && hex.EncodeToString(sum) == value {
			return hexMark + base64.RawStdEncoding.EncodeToString(sum), value
		}
		return value, value
	}))
}

func unpack(text string) string {
	if _, unpacker := replacers(); strings.Contains(text, phraseMark) {
		text = unpacker.Replace(text)
	}
	if !strings.Contains(text, repeatMark) && !strings.Contains(text, hexMark) {
		return text
	}
	return eachValue(text, func(value string, earlier []string) (put, plain string) {
		if code, ok := strings.CutPrefix(value, repeatMark); ok && len(code) == 1 && int(code[0]-firstCode) < len(earlier) {
			value = earlier[code[0]-firstCode]
		} else if digest, ok := strings.CutPrefix(value, hexMark); ok {
			sum, _ := base64.RawStdEncoding.DecodeString(digest) // damage shows as a wrong digest
			value = hex.EncodeToString(sum)
		}
		return value, value
	})
}

// eachValue rewrites what stands between quotation marks after a colon or a bracket.
// Change is given the earlier long values, and returns what to put and what that stands for.
func eachValue(text string, change func(value string, earlier []string) (put, plain string)) string {
	parts := strings.Split(text, `"`)
	var earlier []string
	for i := 1; i < len(parts); i++ {
		if before := parts[i-1]; before == ":" || before == ":[" {
			var plain string
			if parts[i], plain = change(parts[i], earlier); len(plain) >= minRepeat && len(earlier) < maxCodes {
				earlier = append(earlier, plain)
			}
		}
	}
	return strings.Join(parts, `"`)
}
