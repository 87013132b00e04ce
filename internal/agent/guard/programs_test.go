package guard

import "testing"

func TestATeamsProgramsReachTheCachedPolicy(t *testing.T) {
	m := newMachine(t, `programs: [{names: shopctl, rules: [{when: reindex, does: destroys}, {when: deploy, does: builds}]}]`)
	m.want(read, Allowed)
	m.link.Cut()
	// By their words alone, the first would run and the second would not.
	m.want(shell("shopctl reindex"), Unreachable)
	m.want(shell("shopctl deploy"), Allowed)
}
