package program

const lookups = "ls|list|ll|view|info|show|outdated|why|explain|search|help|doctor|whoami|ping|root|prefix|bin|freeze|check|tree|index"

// packageManagerRules are for the package managers of JavaScript, which share most commands.
var packageManagerRules = []Rule{
	{"-e|--eval", Interprets},
	{"publish|unpublish|deprecate", Publishes},
	{"npm publish", Publishes},
	{"dist-tag|dist-tags add|rm|set", Publishes},
	{"owner|access|team|org|token ls|list", Inspects},
	{"owner|access|team|org|token|login|adduser", Grants},
	{"config|get ... *_auth*|*assword*", Grants},
	{"config get|list|ls", Inspects},
	{lookups, Inspects},
	{"exec|x|dlx -c|--call", RunsText},
	{"exec|x|dlx", Runs},
	{"create|init|innit *", Builds | Initializes},
	{"install|i|ci|add|remove|rm|uninstall|un|update|up|upgrade|link|unlink|prune|dedupe|audit|cache|store|pack|init|create|version|config|rebuild|pkg", Builds},
	{"workspace * run", RunsTasks},
	{"workspace *", RunsTasks},
	{"run|run-script", RunsTasks},
}

// development is compilers, package managers, task runners and linters.
var development = []Program{
	{
		Names: "npm", Valued: "-w --workspace --registry --tag", Code: "-c --call", Chdir: "--prefix -C", Language: PackageJSON,
		Traits: KeepsOptions, Rules: packageManagerRules, Else: RunsTasks,
	},
	{
		Names: "pnpm yarn", Valued: "--workspace --filter -F --registry --tag", Code: "-c --call", Chdir: "--prefix -C --dir --cwd", Language: PackageJSON,
		Traits: RunsPackages, Rules: packageManagerRules, Else: RunsTasks,
	},
	{Names: "bun", Valued: "--filter", Code: "-e --eval", Chdir: "--cwd", Language: PackageJSON, Traits: RunsPackages, Rules: packageManagerRules, Else: RunsTasks},
	{Names: "npx", Valued: "-p --package", Code: "-c --call", Rules: []Rule{{"-c|--call", RunsText}}, Else: Runs},
	{Names: "deno", Language: JavaScript, Commands: []Program{{Names: "eval", Roles: "code text", Else: Interprets}}, Rules: []Rule{
		{"publish|deploy", Publishes}, {"task", RunsTasks}, {"... http*://*", Unclear},
	}, Else: Builds},
	{Names: "make gmake", Valued: "-I", Script: "-f --file --makefile", Chdir: "-C --directory", Dry: "-n --just-print", Language: Makefile, Else: RunsTasks},
	{Names: "just", Script: "-f --justfile", Chdir: "-d --working-directory", Dry: "-n --list -l", Language: Justfile, Else: RunsTasks},
	{Names: "task", Script: "-t --taskfile", Chdir: "-d --dir", Dry: "-n --dry --list -l", Language: Taskfile, Else: RunsTasks},
	{Names: "mage invoke inv ninja", Valued: "-I", Script: "-f --file", Chdir: "-C --directory", Dry: "-n --list -l", Else: RunsTasks},
	{Names: "gradle gradlew gradlew.bat mvn mvnw", OneDash: true, Valued: "-pl -x --tests -f --filter", Traits: HasVariants, Rules: []Rule{
		{"... flywayClean|*:flywayClean|flyway:clean", DestroysService | UsesDatabase}, {"init --overwrite", Scaffolds},
	}, Else: RunsTasks},
	{Names: "sbt ant lein turbo nx lerna gulp grunt tox nox fastlane cap fab", OneDash: true, Valued: "-pl -x --tests -f --filter", Else: RunsTasks},

	{Names: "go", OneDash: true, Chdir: "-C", Output: "-o -coverprofile -cpuprofile -memprofile", Valued: "-run -bench -tags -ldflags -exec", Prints: GoSetting, Rules: []Rule{
		{"env !-w !-u", Computes}, {"version|list|doc|vet|help", Inspects}, {"mod graph|why|verify", Inspects}, {"run *", RunsProgram},
		{"tool", Builds | RunsTool}, {"test", Builds | RunsTests},
	}, Else: Builds},
	{Names: "cargo", Valued: "-p --package --manifest-path --bin --features", Commands: []Program{{Names: "clean", Empties: "--target-dir"}}, Rules: []Rule{
		{"publish|yank", Publishes}, {"+* publish|yank", Publishes}, {"release -x|--execute", Publishes}, {"login|owner !--list", Grants},
		{"tree|metadata|search|version", Inspects}, {"sqlx", ByVerbs},
	}, Else: Builds},
	{Names: "pip", Rules: []Rule{{lookups, Inspects}}, Else: Builds},
	{
		Names: "uv poetry pdm hatch pipenv pipx rye flit pixi maturin conda mamba micromamba", Chdir: "--directory",
		Valued: "--with --python -p -n --name --project --extra --group --package --env-file --spec",
		Rules: []Rule{
			{"publish|upload", Publishes}, {"run", Runs}, {"tool run", Runs}, {"shell.*", SetsUp}, {"shell hook", SetsUp}, {lookups, Inspects}, {"pip|env " + lookups, Inspects},
		}, Else: Builds,
	},
	{Names: "uvx", Valued: "--from --with --python -p", Else: Runs},
	{Names: "mise asdf nvm fnm volta pyenv rbenv rustup corepack sdk", Rules: []Rule{{"exec|x", Runs}, {"run", RunsTasks}, {"init|activate|env", SetsUp}}, Else: Builds},
	{Names: "nix-shell", Code: "--run --command", Rules: []Rule{{"--run|--command", RunsText}}, Else: Builds},
	{Names: "bundle bundler", Rules: []Rule{{"exec", Runs}, {lookups, Inspects}}, Else: Builds},
	{Names: "gem", Rules: []Rule{{"push|yank", Publishes}, {"owner|signin", Grants}, {lookups, Inspects}}, Else: Builds},
	{Names: "composer", Chdir: "-d --working-dir", Language: ComposerJSON, Rules: []Rule{{"run|run-script", RunsTasks}, {"exec", Runs}, {lookups, Inspects}}, Else: Builds},
	{Names: "dotnet nuget", Commands: []Program{{Names: "new", Chdir: "-o --output", Roles: "text", Rules: []Rule{{"--force", Scaffolds}}}}, Rules: []Rule{
		{"nuget push|delete", Publishes}, {"push|delete", Publishes}, {"ef database drop", DestroysService | UsesDatabase}, {"ef database update 0", Destroys | UsesDatabase},
		{"ef database", Operates | UsesDatabase}, {"user-secrets list", Reveals}, {"tool run", Builds | RunsTool},
	}, Else: Builds},
	{Names: "twine vsce ovsx jsr pod dart flutter cabal stack changeset buf conan anaconda eas expo ko", Rules: []Rule{
		{"upload|publish|unpublish|push|submit", Publishes}, {"pub|trunk publish|push|delete", Publishes},
		{"create --overwrite", Scaffolds}, {"prebuild --clean", Discards}, // Expo deletes the ios and android folders
	}, Else: Builds},
	{Names: "goreleaser", Rules: []Rule{{"--snapshot|--skip-publish|--skip=*publish*", Builds}, {"check|build|init|healthcheck", Builds}}, Else: Publishes},
	{Names: "semantic-release release-it np gh-pages surge", Else: Publishes},

	{Names: "gcc g++ cc c++ clang clang++ rustc ld as zig swiftc nvcc tinygo pandoc", OneDash: true, Output: "-o", Else: Builds},
	{Names: "pytest py.test", Empties: "--basetemp", Else: Builds | RunsTests},
	{Names: "unittest jest vitest mocha ava playwright cypress rspec phpunit ctest bats gotestsum ginkgo coverage", Else: Builds | RunsTests},
	{Names: "tsc vite webpack rollup esbuild next astro javac java kotlinc swift xcodebuild cmake meson bazel bazelisk protoc " +
		"sqlc mockgen stringer golangci-lint staticcheck govulncheck benchstat dlv gdb lldb perf pre-commit " +
		"uvicorn gunicorn http.server dot sphinx-build pdflatex latexmk code open xdg-open", Else: Builds},
	{Names: "venv virtualenv", Valued: "-p --python --prompt", Rules: []Rule{{"--clear", Scaffolds}}, Else: Builds},
	{Names: "ffmpeg", OneDash: true, Rules: []Rule{{"-y", Builds | Converts}}, Else: Builds},
	{Names: "convert magick", OneDash: true, Rules: []Rule{{"identify|compare", Builds}}, Else: Builds | Converts},
	{Names: "ng angular nuxt", Valued: "-t --template --style", Rules: []Rule{{"new|init -f|--force", Scaffolds}, {"deploy", Publishes}}, Else: Builds},
	{Names: "mkdocs hugo jekyll docusaurus", Rules: []Rule{{"gh-deploy|deploy", Publishes}, {"new site -f|--force", Scaffolds}, {"new -f|--force", Scaffolds}}, Else: Builds},
	{Names: "shellcheck hadolint yamllint actionlint mypy pyright flake8 pylint bandit tflint tfsec checkov trivy semgrep " +
		"kubeconform kubeval vale codespell json.tool py_compile", Else: Inspects},
	{Names: "gofmt goimports gofumpt shfmt prettier eslint stylelint biome clang-format rubocop markdownlint", Rules: []Rule{
		{"-w|--write|--fix|-i|-a|-A", Builds},
	}, Else: Inspects},
	{Names: "ruff black isort rustfmt", Rules: []Rule{{"--check|--diff", Inspects}, {"check !--fix", Inspects}}, Else: Builds},
}
