package risk

import (
	"slices"

	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// The words by which tools and programs that are in no table are read.
const (
	readVerbs word.List = "get list ls read show view describe search find fetch query select lookup look count check inspect status " +
		"info help version cat head tail grep glob diff compare browse retrieve scan validate verify lint explain preview plan print " +
		"whoami ping logs history stat stats watch think summarize analyze calculate resolve exists tree"
	createVerbs word.List = "create add new insert make mkdir append open draft init generate register clone fork"
	modifyVerbs word.List = "update edit modify set put patch write save replace rename move change alter assign mark close reopen " +
		"enable start upsert configure fix format commit copy archive toggle"
	deleteVerbs word.List = "delete del drop destroy remove rm rmdir purge truncate wipe erase terminate prune nuke obliterate flush " +
		"flushall flushdb unlink shred teardown deprovision decommission expunge unpublish yank"
	// haltVerbs stop or undo what others may depend on.
	haltVerbs word.List = "kill stop shutdown reboot restart disable deactivate suspend ban cancel reset rollback revert restore " +
		"overwrite uninstall drain evict failover clear"
	sendVerbs word.List = "send publish deploy broadcast notify upload submit invite reply forward push merge promote rollout trigger " +
		"dispatch announce approve share apply"
	moneyVerbs  word.List = "pay buy sell purchase withdraw"
	accessVerbs word.List = "grant revoke rotate impersonate authorize"
	runVerbs    word.List = "run exec execute eval shell bash sh terminal command sql"

	// These are verbs only in a name that has no other.
	sendNouns  word.List = "post email mail message sms tweet comment release call"
	moneyNouns word.List = "refund refunds charge charges payment payments payout payouts transfer transfers wire trade deposit " +
		"withdrawal withdrawals invoice invoices"
	secretNouns word.List = "secret secrets password passwords credential credentials apikey"
	accessNouns word.List = "permission permissions role roles iam acl admin collaborator"
)

// A reading is what the words of a name say that it does.
type reading struct {
	effectKind
	key string
}

// readWords returns what a name made of words does, if they tell.
//
// The first verb decides, so list_deploys reads. A verb after "and", "or" or
// "then" counts too, and one that destroys counts anywhere.
func readWords(words []string) (r reading, ok bool) {
	switch {
	case deleteVerbs.HasAny(words):
		return reading{destroys, "effect.verb_delete"}, true
	case accessVerbs.HasAny(words):
		return reading{discloses, "effect.verb_access"}, true
	}
	expectVerb := true
	for _, w := range words {
		if word.List("and or then").Has(w) {
			expectVerb = true
		} else if next, isVerb := readVerb(w); isVerb && expectVerb {
			if !ok || !r.irreversible && next.effectKind != reads {
				r = next
			}
			ok, expectVerb = true, false
		}
	}
	changes := !ok || r.effectKind != reads
	switch {
	case namesSecret(words) && (changes || !slices.Contains(words, "list")):
		return reading{discloses, "effect.verb_secret"}, true
	case changes && moneyNouns.HasAny(words):
		return reading{pays, "effect.verb_pay"}, true
	case changes && ok && accessNouns.HasAny(words):
		return reading{discloses, "effect.verb_access"}, true
	case !ok && sendNouns.HasAny(words), r.effectKind == creates && !slices.Contains(words, "draft") && sendNouns.HasAny(words):
		return reading{sends, "effect.verb_send"}, true
	}
	return r, ok
}

func readVerb(w string) (reading, bool) {
	switch {
	case readVerbs.Has(w):
		return reading{reads, "effect.verb_read"}, true
	case createVerbs.Has(w):
		return reading{creates, "effect.verb_create"}, true
	case modifyVerbs.Has(w):
		return reading{modifies, "effect.verb_modify"}, true
	case haltVerbs.Has(w):
		return reading{overwrites, "effect.verb_halt"}, true
	case sendVerbs.Has(w):
		return reading{sends, "effect.verb_send"}, true
	case moneyVerbs.Has(w):
		return reading{pays, "effect.verb_pay"}, true
	}
	return reading{}, false
}

// namesSecret reports whether the words of a name speak of a credential.
func namesSecret(words []string) bool {
	for i, w := range words {
		qualified := i > 0 && word.List("api access private secret signing ssh encryption master auth").Has(words[i-1])
		if secretNouns.Has(w) || w == "token" && i == len(words)-1 || qualified && word.List("key keys token tokens").Has(w) {
			return true
		}
	}
	return false
}

func isVerb(w string) bool {
	_, ok := readVerb(w)
	return ok || deleteVerbs.Has(w) || accessVerbs.Has(w)
}
