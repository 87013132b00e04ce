package program

const (
	looks = "ps|ls|list|images|inspect|logs|top|stats|port|history|info|version|events|diff|df|search|show|config|services"
	// ownCluster matches a cluster that runs on the developer's machine.
	ownCluster = "--context=kind-*|--context=k3d-*|--context=minikube|--context=docker-desktop|--context=orbstack|" +
		"--context=rancher-desktop|--kube-context=kind-*|--kube-context=k3d-*|--kube-context=minikube|--kube-context=docker-desktop"
	runValued = "-e --env --env-file -u --user -w --workdir --volume --mount -p --publish --name --network --net --entrypoint " +
		"--platform -l --label -m --memory --cpus --restart --add-host --cap-add --gpus --shm-size --hostname --device --tmpfs " +
		"--ulimit --health-cmd --security-opt --pull --index --filter --format --tail --since "
	composeLeading = "-f -p --ansi --parallel --progress"
)

// composeCommands and composeRules serve both "docker compose" and docker-compose.
var (
	composeCommands = []Program{{Names: "run", Valued: "-v"}}
	composeRules    = []Rule{
		{"exec|run *", RunsIn},
		{"down|rm -v|--volumes", Destroys},
		{"up -V|--renew-anon-volumes", Destroys},
		{"push|publish", Publishes},
		{looks, Inspects},
		{"up|down|start|stop|restart|kill|pause|update|scale|cp", Operates},
	}
)

// containers is Docker, Kubernetes and their kin.
var containers = []Program{
	{
		Names: "docker podman finch nerdctl buildah crictl", Remote: true,
		Valued:  runValued + "-H --host --context --file --profile --project-name --project-directory --tag --build-arg --target",
		Leading: "-c --config --log-level",
		Commands: []Program{
			{Names: "compose", Leading: composeLeading, Commands: composeCommands, Rules: composeRules},
			{Names: "run", Valued: "-v"},
			{Names: "container", Commands: []Program{{Names: "run", Valued: "-v"}}},
		},
		Rules: []Rule{
			{"exec *", RunsIn},
			{"container exec *", RunsIn},
			{"run *", RunsImage},
			{"container run *", RunsImage},
			{"volume rm|remove|prune", Destroys},
			{"system prune -a|--all|--volumes", Destroys},
			{"system reset", DestroysService},
			{"machine rm|reset", DestroysService},
			{"volume import", Destroys},
			{"rm -v|--volumes", Destroys},
			{"container rm -v|--volumes", Destroys},
			{"push", Publishes},
			{"image|manifest|plugin push", Publishes},
			{"--push", Publishes},
			{"login", Grants},
			{looks, Inspects},
			{"rm", Tidies}, // even if the container is called "logs"
			{"start|stop|restart|kill|pause|update|cp", Operates},
			{"* " + looks, Inspects},
			{"service|stack|swarm|node|secret rm|remove|leave", Destroys},
			{"service|stack|swarm|node|secret", Changes},
			{"container ... up|down|start|stop|restart|kill|pause|update|cp", Operates},
			{"rmi", Builds},
			{"* rm|prune", Tidies},
		},
		Else: Builds,
	},
	{
		Names: "docker-compose podman-compose", Remote: true, Valued: runValued + "--file --profile --project-name --project-directory",
		Leading: composeLeading, Commands: composeCommands, Rules: composeRules, Else: Builds,
	},
	{Names: "skopeo crane oras regctl cosign", Remote: true, Rules: []Rule{{"inspect|ls|list-tags|manifest|digest|config|verify*|pull", Inspects}}, Else: ByRemoteVerbs},
	{Names: "kind k3d minikube colima", Rules: []Rule{{"kubectl", Unclear}, {"... delete", Destroys}}, Else: Builds},
	{Names: "vagrant", Code: "-c --command", Rules: []Rule{{"destroy", Destroys}, {"ssh -c", RunsText}}, Else: Builds},
	{
		Names: "kubectl oc k kubecolor", Remote: true,
		Valued: "-n --namespace --context --cluster --kubeconfig --user --as -s --server -o --output -l --selector -c --container " +
			"--filename -k --field-selector --since --tail --timeout --request-timeout --token --sort-by --image",
		Commands: []Program{{Names: "get", Valued: "--raw"}},
		Rules: []Rule{
			{"exec|rsh *", RunsIn | Hosted},
			{"get secret|secrets|secret/*|secrets/*|*,secret*|secret*,* -o|--output|--template !-o=name|-o=wide|--output=name|--output=wide", Reveals},
			{"get --raw=*secrets*", Reveals},
			{"config view --raw|--flatten", Reveals},
			{"view-secret|extract", Reveals},
			{"get|describe|logs|top|explain|events|diff|version|api-*|cluster-info|wait|kustomize|completion|status|whoami|help", Inspects},
			{"auth can-i|whoami", Inspects},
			{"rollout status|history", Inspects},
			{"apply view-last-applied", Inspects},
			{"config view|get-*|current-context", Inspects},
			{"port-forward|proxy", Inspects},
			{"config use-context|set-context|use", Builds},
			{"config", Administers},
			{ownCluster, Builds},
			{"delete -A|--all-namespaces", DestroysAccount},
			{"delete ns|namespace*|ns/*|node*|crd*|customresourcedefinition*", DestroysService},
			{"delete --all", DestroysService},
			{"delete", Destroys},
			{"create secret|token|*role|*rolebinding|serviceaccount|sa", Grants},
			{"certificate|auth|adm", Grants},
			{"drain|cordon|taint", Halts},
			{"rollout restart|undo|pause", Halts},
			{"*", Changes},
		},
		Else: Inspects,
	},
	{Names: "kubectx kubens", Else: Builds},
	{Names: "stern k9s kubetail", Remote: true, Else: Inspects},
	{Names: "kustomize", Rules: []Rule{{"build|version", Inspects}}, Else: Builds},
	{
		Names: "helm helmfile", Remote: true,
		Valued: "-n --namespace --kube-context --kubeconfig -f --values --set --version -o -e --environment",
		Rules: []Rule{
			{"list|ls|status|history|hist|get|show|inspect|search|template|lint|diff|version|env|verify|help", Inspects},
			{"repo|dependency|dep|deps|package|pull|create|plugin|unittest", Builds},
			{ownCluster, Builds},
			{"uninstall|delete|del|un|destroy", DestroysService},
			{"push", Publishes},
			{"secrets view|decrypt", Reveals},
		},
		Else: Changes,
	},
	{Names: "argocd argo flux istioctl linkerd skaffold tilt kn velero eksctl kops kubeadm talosctl k3s rancher tkn kapp", Remote: true,
		Valued: "-n --namespace --context", Rules: []Rule{{"build|render|proxy-status|proxy-config|manifest !--apply", Inspects}}, Else: ByRemoteVerbs},
}
