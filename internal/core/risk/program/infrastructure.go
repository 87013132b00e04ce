package program

// infrastructure is infrastructure as code, backups and secret stores.
var infrastructure = []Program{
	{
		Names: "terraform tofu terragrunt", Remote: true, OneDash: true, Chdir: "-chdir", Valued: "-var -var-file -target -out",
		Rules: []Rule{
			{"... destroy", DestroysService},
			{"... apply -destroy|--destroy", DestroysService},
			{"output -raw|-json", Reveals},
			{"state pull", Reveals},
			{"state|workspace list|show", Inspects},
			{"state rm", Destroys},
			{"workspace delete", Destroys},
			{"run-all|run plan|validate|output|init", Inspects},
			{"plan|show|validate|output|graph|providers|version|console|metadata", Inspects},
			{"init -migrate-state|-force-copy", Changes},
			{"fmt -check", Inspects},
			{"init|fmt|get|workspace|hclfmt|test", Builds},
			{"login|logout", Grants},
		},
		Else: Changes,
	},
	{Names: "pulumi", Remote: true, Valued: "-s --stack", Chdir: "-C --cwd", Dry: "--preview-only", Rules: []Rule{
		{"--show-secrets", Reveals}, {"destroy|down", DestroysService}, {"stack|state rm|delete", Destroys}, {"stack import", Changes},
		{"preview|about|whoami|logs|version", Inspects}, {"stack select|init", Builds}, {"stack", Inspects},
		{"config set|rm", Builds}, {"config", Inspects}, {"new|install|plugin", Builds},
	}, Else: Changes},
	{Names: "cdk aws-cdk cdktf sam serverless sls sst amplify eb kamal chalice zappa", Remote: true, Valued: "--profile --stage -s --region", Rules: []Rule{
		{"destroy|remove|delete|terminate|undeploy", DestroysService},
		{"synth|synthesize|build|package|init|local|offline|get", Builds}, {"invoke local", Builds}, {"doctor|context|details", Inspects},
	}, Else: ByRemoteVerbs},
	{Names: "packer", Rules: []Rule{{"build", Changes}}, Else: Builds},
	{Names: "ansible-playbook ansible", Remote: true, Valued: "-i -l -e -m -a -u -t --inventory --limit",
		Dry: "--check -C --syntax-check --list-hosts --list-tasks --list-tags", Rules: []Rule{{"-m=ping|-m=setup", Inspects}}, Else: Changes},
	{Names: "ansible-vault", Rules: []Rule{{"view|decrypt|edit", Reveals}, {"rekey", Grants}}, Else: Builds},
	{Names: "salt salt-call puppet knife chef-client pssh pdsh parallel-ssh", Remote: true, Dry: "--noop --why-run", Rules: []Rule{{"* test.ping", Inspects}}, Else: Changes},
	{Names: "nomad consul etcdctl", Remote: true, OneDash: true, Rules: []Rule{
		{"acl|user|role|auth", Grants}, {"members|endpoint|catalog", Inspects}, {"snapshot save", Adds},
	}, Else: ByRemoteVerbs},
	{Names: "certbot", Rules: []Rule{{"certificates", Inspects}}, Else: Grants},

	{Names: "restic borg kopia duplicity tarsnap pgbackrest wal-g tmutil", Remote: true, Valued: "-r --repo", Dry: "-n", Rules: []Rule{
		{"... forget|prune|delete*|expire|compact|remove-*|stanza-delete", Destroys}, {"... restore|backup-fetch", Discards}, {"key", Grants},
		{"snapshots|list*|ls|info|check|stats|diff|find|backup-list", Inspects},
	}, Else: Builds},
	{Names: "rclone", Remote: true, Dry: "-n", Valued: "--config --exclude --include", Rules: []Rule{
		{"config show|dump", Reveals}, {"ls*|size|about|check|cat|tree|version|listremotes|md5sum", Inspects},
		{"delete*|purge|rmdir*|cleanup|sync|bisync|move*|dedupe", Destroys}, {"copy|copyto", Syncs},
	}, Else: Changes},

	{Names: "vault bao", Remote: true, OneDash: true, Rules: []Rule{
		{"status|version|list", Inspects}, {"* list", Inspects}, {"policy read", Inspects}, {"kv metadata get", Inspects},
		{"read|unwrap|print", Reveals}, {"kv get", Reveals}, {"... delete|destroy|disable", Destroys},
	}, Else: Grants},
	{Names: "op bw lpass pass gopass doppler infisical chamber aws-vault secret-tool keyring", Rules: []Rule{
		{"run", Runs}, {"exec *", Runs}, {"whoami|ls|status|me|projects", Inspects}, {"vault|item|account list", Inspects},
		{"... delete|rm|set|edit|create|insert|write|store|rotate", Grants}, {"*", Reveals},
	}, Else: Inspects},
	{Names: "security", Rules: []Rule{{"find-*-password|dump-keychain|export", Reveals}, {"find-*|list*|show*|verify*", Inspects}}, Else: Grants},
	{Names: "sops", Rules: []Rule{{"-e|--encrypt", Builds}, {"encrypt|updatekeys|filestatus", Builds}}, Else: Reveals},
	{Names: "gpg age", Output: "-o --output", Rules: []Rule{
		{"--export-secret*|-d|--decrypt", Reveals}, {"--delete*", Destroys}, {"--send-key*", Publishes}, {"--list*|-k|-K|--verify", Inspects},
	}, Else: Builds},
	{Names: "ssh-keygen", Valued: "-t -b -C -N -R -F", Output: "-f", Rules: []Rule{{"-l|-y|-F", Inert}}, Else: Builds},
	{Names: "ssh-agent", Valued: "-a -t", Rules: []Rule{{"*", Unclear}}, Else: SetsUp},
	{Names: "ssh-add", Rules: []Rule{{"-l|-L", Inspects}}, Else: Grants},
	{Names: "openssl", OneDash: true, Output: "-out -keyout", Valued: "-in -key -CAkey -signkey -inkey -subj -connect", Rules: []Rule{
		{"rsa|pkey|ec|pkcs8|pkcs12 -in !-pubout !-pubin !-out !-check !-modulus", Reveals}, {"base64|enc", Shows},
	}, Else: Inspects},
}
