package chat

import "testing"

func TestRepliesAreReadAsPeopleTypeThem(t *testing.T) {
	for _, c := range []struct {
		text string
		verb verb
		rest string
	}{
		{"~~y", yes, ""},
		{"  ~ ~ YES\n", yes, ""},
		{"～～ｙ　abcd2345", yes, "abcd2345"},
		{"@Fermata\u2005~~y", yes, ""},
		{"<@U1>~~n Not Today", no, "Not Today"},
		{"~~y but only staging", yes, "but only staging"},
		{"~~n，太危险", no, "太危险"},
		{"~~n太危险", no, "太危险"},
		{"/approvals@fermata_bot", list, ""},
		{"/start ABC", link, "ABC"},
		{"y", notACommand, ""},
		{"~y", notACommand, ""},
		{"@Approval Bot ~~y abcd2345", yes, "abcd2345"},
		{"@审批 助手\u2005~~y abcd2345", yes, "abcd2345"},
		{"@Ana Silva @Approval Bot 2 ~~n no", no, "no"},
		{"@Fermata do not ~~y abcd2345", notACommand, ""},
		{"/y", help, ""},
		{"/approve abcd2345", help, ""},
		{"~~approve abcd2345", help, ""},
		{"@Fermata 同意", help, ""},
		{"同意。", help, ""},
		{"Approve abcd2345", help, ""},
		{"approve of that, I do not", notACommand, ""},
		{"/weather", notACommand, ""},
		{"~~y?", notACommand, ""},
		{"~~y@all", notACommand, ""},
		{"~~yesterday~~", notACommand, ""},
		{"~~not this~~", notACommand, ""},
		{"do not send ~~y", notACommand, ""},
		{"> ~~y", notACommand, ""},
		{"@", notACommand, ""},
		{"", notACommand, ""},
	} {
		if v, rest := parse(c.text); v != c.verb || v != notACommand && rest != c.rest {
			t.Errorf("%q: got %d %q, want %d %q", c.text, v, rest, c.verb, c.rest)
		}
	}
}
