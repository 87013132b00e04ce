package program

const emulator = "--endpoint-url=http://localhost*|--endpoint-url=http://127.0.0.1*"

// clouds is the big providers, object stores and hosting platforms.
var clouds = []Program{
	{
		Names: "aws", Remote: true,
		Valued: "--profile --region --output --query --endpoint-url --color --ca-bundle --cli-read-timeout --cli-connect-timeout " +
			"--exclude --include --acl --cache-control --content-type --storage-class",
		Rules: []Rule{
			{emulator, Builds},
			{"... help", Inspects},
			{"* *get-secret-value|get-login*|get-authorization-token|get-session-token|get-federation-token|get-password-data|" +
				"get-token|get-*credentials|assume-role*|decrypt|export-credentials|generate-db-auth-token", Reveals},
			{"--with-decryption|--include-value*", Reveals},
			{"configure get *secret*|*token*|*key*", Reveals},
			{"* describe*|list*|get*|head-*|batch-get*|search*|lookup*|filter-*|validate*|simulate*|estimate*|test-*|select*|" +
				"ls|tail|scan|query|wait|presign|start-query|start-live-tail", Inspects},
			{"s3 cp|sync", Syncs},
			{"eks update-kubeconfig", Builds},
			{"sso login", Builds},
			{"organizations|account close-account|delete-*|leave-*|remove-*", DestroysAccount},
			{"* rb|delete-db-*|delete-cluster|delete-stack*|delete-bucket|delete-table|delete-hosted-zone|delete-file-system", DestroysService},
			{"* rm|delete*|terminate*|purge*|deregister*|batch-delete*|schedule-key-deletion|release-*", Destroys},
			{"iam|secretsmanager|kms|sso-admin|configure", Grants},
			{"* authorize-*|revoke-*|put-*-policy|put-*-acl|add-permission", Grants},
			{"* purchase-*", Pays},
			{"* stop-*|reboot-*|failover-*", Halts},
			{"* send-*|publish", Sends},
			{"* *", Changes},
		},
		Else: Inspects,
	},
	{
		Names: "gcloud", Remote: true,
		Valued: "--project --region --zone --format --filter --account --configuration --limit", Code: "--command",
		Rules: []Rule{
			{"projects|organizations delete", DestroysAccount},
			{"... print-*-token", Reveals},
			{"... versions access", Reveals},
			{"... *-iam-policy-binding|set-iam-policy|set-password", Grants},
			{"... keys create", Grants},
			{"... ssh * --command", RunsOver},
			{"storage cp|rsync", Syncs},
			{"... get-credentials|configure-docker", Builds},
			{"config set|unset", Builds},
			{"secrets list|describe", Inspects},
			{"secrets versions list|describe", Inspects},
		},
		Else: ByRemoteVerbs,
	},
	{Names: "az", Remote: true, Valued: "-g --resource-group -n --name --subscription -o --output --query", Rules: []Rule{
		{"group delete", DestroysService}, {"... get-access-token|list-keys|*connection-string|list-publishing-*", Reveals},
		{"... keys|credential list|show", Reveals}, {"keyvault secret list", Inspects}, {"... get-credentials", Builds},
		{"account set", Builds}, {"... create-for-rbac", Grants}, {"... what-if", Inspects},
	}, Else: ByRemoteVerbs},
	{Names: "gsutil s3cmd s5cmd mc azcopy b2", Remote: true, Valued: "-h -o -x", Rules: []Rule{
		{"rsync -d", Syncs | DeletesExtra},
		{"ls|du|stat|cat|hash|tree", Inspects}, {"rb", DestroysService}, {"cp|rsync|sync|copy|mirror", Syncs}, {"iam|acl ch|set", Grants},
	}, Else: ByRemoteVerbs},
	{Names: "bq", Remote: true, Valued: "--project_id --format --location", Roles: "code", Rules: []Rule{{"query", SQLClient | Hosted}}, Else: ByRemoteVerbs},
	{Names: "doctl hcloud linode-cli vultr-cli scw oci ibmcloud aliyun tccli openstack civo exo databricks cf", Remote: true, Else: ByRemoteVerbs},

	{Names: "heroku dokku", Remote: true, Valued: "-a --app -r --remote", Code: "-c --command", Script: "-f --file", Language: PostgreSQL, Roles: "target", Rules: []Rule{
		{"config|config:get|auth:token|pg:credentials*|redis:credentials", Reveals}, {"pg:psql|psql", SQLClient | Hosted}, {"run", RunsOver},
		{"apps:destroy|pg:reset", DestroysService}, {"ps|apps|releases|addons|domains|pg|pg:backups|maintenance !--confirm", Inspects}, {"local", Builds},
	}, Else: ByRemoteVerbs},
	{Names: "fly flyctl", Remote: true, Valued: "-a --app -c --config", Code: "-C --command", Rules: []Rule{
		{"ssh console -C|--command", RunsOver}, {"releases|doctor|dashboard", Inspects},
	}, Else: ByRemoteVerbs},
	{Names: "vercel vc netlify ntl", Remote: true, Valued: "--token --scope", Rules: []Rule{
		{"env pull", Reveals}, {"env:get|env:list", Reveals}, {"dev|build|link|pull|serve", Builds},
	}, Else: ByRemoteVerbs},
	{Names: "wrangler", Remote: true, Valued: "-e --env --name", Code: "--command", Script: "--file", Rules: []Rule{
		{"dev|types|init", Builds}, {"pages dev", Builds},
		{"d1 execute --remote --command|--file", SQLClient | Hosted}, {"d1 execute --command|--file", SQLClient}, {"--local", Builds},
	}, Else: ByRemoteVerbs},
	{Names: "firebase firebase-tools", Remote: true, Valued: "-P --project --only", Rules: []Rule{
		{"emulators:*|serve|init|use", Builds}, {"auth:export", Reveals},
	}, Else: ByRemoteVerbs},
	{Names: "supabase", Remote: true, Rules: []Rule{
		{"db reset", DestroysService}, {"stop --no-backup", Destroys}, {"start|stop|init|gen|link|test", Builds},
		{"migration|functions|db new|serve|pull|dump", Builds}, {"migration up !--linked|--db-url", Builds},
	}, Else: ByRemoteVerbs},
	{Names: "railway", Remote: true, Rules: []Rule{{"variables|vars", Reveals}, {"run", Runs}, {"down", Destroys}}, Else: ByRemoteVerbs},
	{Names: "render koyeb pscale neon neonctl turso mongocli upstash fastly cloudflared convex modal platform shopify " +
		"sf sfdx auth0 okta sentry-cli datadog-ci circleci buildkite-agent jira huggingface-cli hf", Remote: true,
		Rules: []Rule{{"dev|download|local", Builds}}, Else: ByRemoteVerbs},
}
