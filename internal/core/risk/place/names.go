package place

import (
	"path"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

const (
	streams word.List = "/dev/null /dev/zero /dev/full /dev/std* /dev/tty /dev/fd/* /dev/pts/* /dev/*random /proc/self/fd/*"

	homeCaches word.List = ".cache/* .npm/* .pnpm-store/* .yarn/cache/* .gradle/caches/* .m2/repository/* .cargo/registry/* " +
		"go/pkg/* .bun/install/cache/* Library/Caches/* Library/Developer/Xcode/DerivedData/* AppData/Local/Temp/*/"

	// toolFolders are made by tools wherever they stand.
	toolFolders word.List = "node_modules bower_components __pycache__ __snapshots__ .pytest_cache .mypy_cache .ruff_cache " +
		".hypothesis .tox .nox .eggs .venv venv .ipynb_checkpoints htmlcov .nyc_output .next .nuxt .output .svelte-kit .astro " +
		".angular .turbo .vite .parcel-cache .docusaurus .expo .cache .gradle .dart_tool .terraform .terragrunt-cache .serverless " +
		".aws-sam cdk.out .build _build _site .stack-work dist-newstyle .zig-cache zig-cache zig-out DerivedData Pods CMakeFiles " +
		"storybook-static playwright-report test-results .sass-cache .jekyll-cache .eslintcache .coverage .DS_Store .tmp .temp " +
		".benchmarks .swc .vs .cxx elm-stuff CMakeCache.txt nohup.out Thumbs.db autom4te.cache .deps .libs"
	// toolTypes end the names of files that only tools make.
	toolTypes word.List = ".pyc .pyo .o .lo .class .log .tmp .temp .orig .rej .swp .swo .prof .pprof .cov .gcda .gcno .profraw .lcov " +
		".tsbuildinfo .egg-info .dSYM .pid .aux .toc .whl .cache"

	// outputFolders are taken for output by their name alone when there are no
	// facts, unless they stand among source code.
	outputFolders word.List = "dist build target out output bin obj coverage tmp temp scratch cache logs vendor deps gen generated artifacts site"
	sourceFolders word.List = "src lib internal pkg cmd"
	// packageFolders hold a project's own packages, whatever those are called.
	packageFolders word.List = "packages apps crates modules services libs plugins"
	// ignoredFolders are output if Git ignores them, and often source if not.
	ignoredFolders word.List = "lib libs es esm cjs umd types typings debug release log reports classes public pkg _deps builds staticfiles"
	// keptFolders hold people's data even among build output. dataFolders do so
	// in or above one of ignoredFolders, as in public/media and storage/app/public.
	keptFolders word.List = "uploads backup backups"
	dataFolders word.List = "data media storage files"
	// outputWords make a folder output as the first or last word of its name.
	outputWords word.List = "dist build tmp temp scratch venv cache coverage out output"
	// outputTypes and outputFiles are output if Git ignores them.
	outputTypes word.List = ".obj .a .so .dylib .dll .exe .bak .out .test .map .tgz .snap .new .jar .wasm .d .lib .pdb .gem .mo .node"
	outputFiles word.List = "coverage.* .coverage.* junit*.xml *.min.js *.min.css *.d.ts *.pb.go *_pb2.py *.gen.* *_gen.* *.generated.* " +
		"config.status package-lock.json yarn.lock pnpm-lock.yaml Cargo.lock composer.lock Gemfile.lock"

	databaseTypes word.List = ".db .db3 .sqlite .sqlite3 .duckdb .mdb .accdb .rdb .realm .db-wal .sqlite-wal .sqlite3-wal"

	fileTypes word.List = ".go .py .js .mjs .cjs .ts .tsx .jsx .rs .c .h .cc .cpp .java .kt .rb .php .sh .md .txt .json .jsonl .yaml .yml " +
		".toml .lock .sum .html .css .xml .csv .sql .png .jpg .svg .pdf .zip .gz .tar .patch .diff .db .sqlite .sqlite3 .sock .wasm"

	systemFolders word.List = "/etc/* /boot/* /bin/* /sbin/* /lib/* /lib64/* /usr/bin/* /usr/sbin/* /usr/lib/* /sys/* /proc/* " +
		"/var/lib/* /var/spool/* /System/* /Library/* /private/etc/* C:/Windows/*"
)

func system(p string) bool { return systemFolders.Matches(p + "/") }

// inside judges a path relative to the project or the working folder, by its names alone.
func inside(rel string, otherwise Zone) Zone {
	inSource, parent := false, ""
	for segment := range strings.SplitSeq(rel, "/") {
		switch {
		case strings.EqualFold(segment, ".git") || strings.HasPrefix(segment, ".") && fits(segment, ".git"):
			return History
		case ToolFolder(segment), outputTypes.Has(path.Ext(segment)):
			return Build
		case !inSource && !packageFolders.Has(parent) && namedLikeOutput(segment):
			return Build
		}
		inSource, parent = inSource || sourceFolders.Has(segment), segment
	}
	return otherwise
}

// namedLikeOutput goes by the last word of a name, which says what the folder
// holds: test-output is output, and build-scripts is scripts.
func namedLikeOutput(name string) bool {
	if outputFolders.Has(name) || word.List("cmake-build-* build-debug build-release temp_* temp-* tmp_* tmp-* tmp.*").Matches(name) {
		return true
	}
	words := word.Split(name)
	return len(words) > 0 && !fileTypes.Has(path.Ext(name)) && outputWords.Has(words[len(words)-1])
}

func (p Place) base() string { return p.folded[len(p.folded)-1] }

// Named reports whether the path picks out files by name, as opposed to
// sweeping up whatever is there: notes.txt and probe_*.go do, and *.go does not.
func (p Place) Named() bool {
	i := strings.IndexAny(p.base(), "*?[")
	return i >= 3 || i < 0 && !slices.Contains(p.folded, "**")
}

// LooksLikeFile reports whether the name ends as files' names do.
func (p Place) LooksLikeFile() bool { return fileTypes.Has(path.Ext(p.base())) }

// Generated reports whether the name alone says that a tool made the file.
func (p Place) Generated() bool {
	return toolTypes.Has(path.Ext(p.base())) || outputTypes.Has(path.Ext(p.base()))
}

// Database reports whether the name is that of a database's file.
func (p Place) Database() bool { return databaseTypes.Has(path.Ext(p.base())) }

// Installed reports whether the place holds software that came from elsewhere:
// a project's dependencies, or a tool of the system or of the home folder.
func (p Place) Installed() bool {
	const dependencies word.List = "node_modules vendor .venv venv site-packages .yarn"
	return dependencies.HasAny(p.folded) || p.Zone == Outside && (p.Configures() || word.List("/usr/* /opt/* /nix/* /snap/*").Matches(p.Path))
}

// GitHook reports whether the place is in a repository's hooks folder. Git runs
// what is there later, when no gate is looking.
func (p Place) GitHook() bool {
	return p.passes([]string{".git", "hooks"}) && !strings.HasSuffix(p.Path, ".sample")
}

// Whole reports whether the place is, or is everything in, a home folder or the machine.
func (p Place) Whole() bool {
	dir := strings.TrimSuffix(strings.TrimSuffix(p.Path, "/*"), "/**")
	return dir == "" || p.in.AtOrAboveHome(dir)
}

// Configures reports whether the place lies outside the project and sets how
// the machine or the user's tools behave, so that even adding to it matters.
func (p Place) Configures() bool {
	if p.Zone != Outside {
		return false
	}
	rest, inHome := under(p.Path, p.in.Home)
	return system(p.Path) || strings.HasPrefix(rest, "Library/Launch") || inHome && strings.HasPrefix(rest, ".") ||
		strings.HasPrefix(p.base(), ".")
}

const (
	secretFiles word.List = ".env .envrc .netrc _netrc .pgpass .my.cnf .mylogin.cnf .pypirc .git-credentials .vault-token .htpasswd " +
		".s3cfg .boto .dockercfg .terraformrc credentials credentials.json .credentials.json credentials.toml credentials.yml " +
		"credentials.yaml credentials.csv credentials.tfrc.json secrets.json secrets.yml secrets.yaml secrets.toml secrets.env .secrets " +
		"id_rsa id_dsa id_ecdsa id_ed25519 kubeconfig wallet.dat logins.json key4.db cookies.sqlite .dev.vars"
	secretTypes    word.List = ".key .pem .p12 .pfx .p8 .jks .keystore .ppk .kdbx .keytab .tfstate .env .kubeconfig .keychain .keychain-db"
	secretPatterns word.List = ".env.* .env-* .env_* *service-account*.json *service_account*.json client_secret*.json *.tfstate.backup " +
		"secret*.tfvars ssh_host_*_key"
	// harmlessWords mark a template, a public half or a test's stand-in.
	harmlessWords word.List = "example sample template tmpl tpl dist defaults schema pub public cert certificate crt ca cacert chain " +
		"fullchain bundle csr test testing fake dummy"
	// secretFolders hold little but secrets, wherever they stand.
	secretFolders word.List = ".ssh .aws .gnupg .kube .azure .oci .password-store .secrets keychains keyrings"
	publicFiles   word.List = "known_hosts known_hosts.old authorized_keys"
	secretPaths   word.List = "/etc/shadow* /etc/gshadow* /etc/master.passwd /etc/ssl/private/* /etc/letsencrypt/*/privkey* " +
		"/etc/kubernetes/*.conf /etc/rancher/k3s/k3s.yaml /etc/wireguard/* /etc/mysql/debian.cnf /proc/*/environ */run/secrets/* " +
		"*/.docker/config.json */.config/gh/hosts.yml */.config/gcloud* */.config/hub */.config/op/* */.config/doctl/* " +
		"*/.config/rclone/* */.config/sops/* */.config/stripe/* */.config/glab-cli/* */.fly/config.yml */.m2/settings.xml " +
		"*/.codex/auth.json */.gemini/oauth_creds.json */huggingface/token */login?data */.config/containers/auth.json"
	// homeSecrets hold tokens in a home folder, and plain settings in a project.
	homeSecrets word.List = ".npmrc .yarnrc.yml .bash_history .zsh_history .psql_history .mysql_history"
)

// Secret reports whether reading the place would disclose a credential.
func (p Place) Secret() bool {
	base := p.base()
	if strings.HasSuffix(base, ".pub") || publicFiles.Has(base) {
		return false
	}
	if secretFolders.HasAny(p.folded) {
		return base != "config" || slices.Contains(p.folded, ".kube")
	}
	if p.Zone == Outside || p.Zone == Unknown {
		whole := strings.ReplaceAll(strings.Join(p.folded, "/"), " ", "?")
		if homeSecrets.Has(base) || secretPaths.Matches(whole) {
			return true
		}
	}
	named := secretFiles.Has(base) || secretTypes.Has(path.Ext(base)) || secretPatterns.Matches(base) ||
		len(base) > 2 && base[0] == '.' && fits(base, ".env") ||
		len(p.folded) > 1 && p.folded[len(p.folded)-2] == "secrets" && !sourceTypes.Has(path.Ext(base)) && !Wild(base)
	return named && !harmlessWords.HasAny(word.Split(base)) && !fixtureFolders.HasAny(p.folded)
}

const (
	sourceTypes    word.List = ".go .py .js .ts .tsx .rs .java .kt .rb .php .c .h .cs .md .tf"
	fixtureFolders word.List = "testdata fixtures __fixtures__ node_modules site-packages"
)

// Access reports whether the place decides who may sign in or act as root.
func (p Place) Access() bool {
	const files word.List = "/etc/sudoers* /etc/passwd /etc/group /etc/pam.d/*"
	return strings.HasPrefix(p.base(), "authorized_keys") || files.Matches(p.Path)
}
