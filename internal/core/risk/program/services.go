package program

// services is network clients, payments, mail, and agents' own tools.
var services = []Program{
	{
		Names: "curl",
		Valued: "-X --request -d --data --data-raw --data-binary --data-ascii --data-urlencode --json -F --form --form-string -T " +
			"--upload-file -H --header -u --user -A --user-agent -e --referer -b --cookie -m --max-time --connect-timeout -w " +
			"--write-out -x --proxy -K --config --url --retry --retry-delay --retry-max-time --cacert --cert -E --key -r --range " +
			"--resolve --connect-to --unix-socket --proto --max-redirs --limit-rate --oauth2-bearer --aws-sigv4 -C -o --output " +
			"--output-dir --noproxy --request-target -Q --quote",
		Output: "-D --dump-header -c --cookie-jar",
		Else:   Curl,
	},
	{
		Names:  "wget",
		Valued: "-O --output-document -P --directory-prefix --post-data --post-file --body-data --body-file --method --header -T -t -U -i --user --password",
		Output: "-o",
		Else:   Wget,
	},
	{Names: "http https xh xhs curlie", Valued: "-a --auth -A --session --timeout -p --print --raw", Output: "-o --output", Dry: "--offline", Else: HTTPie},
	{Names: "nc ncat netcat telnet socat websocat", Remote: true, Valued: "-w -p -q -e -c", Rules: []Rule{{"-e|-c|--exec|--sh-exec", Unclear}, {"-z", Inspects}}, Else: Connects},
	{Names: "sftp ftp lftp smbclient", Remote: true, Else: Changes},
	{Names: "ngrok lt localtunnel", Else: Publishes},
	{Names: "grpcurl", Remote: true, OneDash: true, Valued: "-d -H -proto -import-path", Rules: []Rule{
		{"* list|describe|*/Get*|*/List*|*/Check", Inspects}, {"localhost:*|127.0.0.1:*", Builds},
	}, Else: Changes},

	{Names: "stripe", Remote: true, Valued: "--api-key -d", Rules: []Rule{
		{"config", Reveals}, {"get|logs|listen|version|status|samples", Inspects}, {"* list|retrieve|search", Inspects},
		{"* * list|retrieve", Inspects}, {"trigger|fixtures !--live", Builds},
	}, Else: Pays},
	{Names: "bitcoin-cli cast solana lncli", Remote: true, Rules: []Rule{{"dump*", Reveals}, {"send*|transfer|pay*|publish", Pays}}, Else: ByVerbs},
	{Names: "mail mailx sendmail mutt neomutt msmtp ssmtp swaks s-nail sendemail apprise ntfy", Else: Sends},
	{Names: "twilio slack sendgrid gam", Remote: true, Else: ByRemoteVerbs},

	{Names: "fermata fermata-hook", Valued: "--env --url --token --config --data --wait --timeout --risk --cwd --home --listen --upstream --key --checkpoint", Else: Fermata},
}
