package risk

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/fermata-gate/fermata/approval"
	"github.com/fermata-gate/fermata/internal/core/risk/place"
	"github.com/fermata-gate/fermata/internal/core/risk/program"
	"github.com/fermata-gate/fermata/internal/core/risk/word"
)

// checkDatabase judges the database of a migration, ORM or test command.
func (r run) checkDatabase() {
	// Generating a client or a migration does not connect, though the same program does.
	generates := r.Effect == program.Builds || r.Effect == program.Inspects || r.Rehearses() ||
		r.Reader == program.RunsTasks && !databaseTasks.HasAny(word.Split(strings.Join(r.Rest[:min(2, len(r.Rest))], " ")))
	if r.Is(program.RunsTests) || r.Is(program.UsesDatabase) && !generates {
		r.useDatabase(r.Is(program.RunsTests))
	}
	if r.Is(program.RunsTests) && r.testsAfar() {
		r.testing = true
		r.followTests()
	}
	// A client that is given $DATABASE_URL connects to the host in a file that the call has loaded.
	if client := r.Reader == program.SQLClient || r.Reader == program.Mongo; client && len(r.envFiles) > 0 &&
		slices.ContainsFunc(r.Args, func(arg string) bool { return slices.ContainsFunc(word.Variables(arg), DatabaseVariables.Has) }) {
		if host, _ := r.databaseHost(false); r.environmentOf(host) > r.env {
			r.env, r.learned = r.environmentOf(host), true
		}
	}
}

// DatabaseVariables are the names by which frameworks find their main database.
// PROD_DATABASE_URL is not among them: a project may well keep it beside the one it uses.
const DatabaseVariables word.List = "DATABASE_URL DATABASE_URI DATABASE_HOST DIRECT_URL DB_URL DB_URI DB_HOST DB_DSN PGHOST " +
	"POSTGRES_URL POSTGRES_HOST POSTGRES_PRISMA_URL MYSQL_URL MYSQL_HOST MONGO_URL MONGO_URI MONGODB_URL MONGODB_URI " +
	"SQLALCHEMY_DATABASE_URI SQLALCHEMY_DATABASE_URL SPRING_DATASOURCE_URL TYPEORM_URL TYPEORM_HOST GOOSE_DBSTRING FLYWAY_URL " +
	"TEST_DATABASE_URL DATABASE_URL_TEST"

// noteEnvFiles notes the files of variables that a command is told to load.
func (r run) noteEnvFiles() {
	names := r.Values("--env-file")
	if word.List("dotenv dotenvx env-cmd").Has(r.Name) {
		names = append(names, r.Values("-e -f")...)
	}
	for _, name := range names {
		r.noteEnvFile(r.resolve(name))
	}
}

func (s *state) noteEnvFile(p place.Place) {
	if isDotenv(p) && s.host == "" && len(s.envFiles) < 8 {
		s.envFiles = slices.Insert(s.envFiles, 0, p.Path)
	}
}

// testsAfar reports whether the project's tests would use a database on another host.
func (r run) testsAfar() bool {
	host, _ := r.databaseHost(true)
	a := parseAddress(host)
	return strings.Contains(a.host, ".") && !a.local() && !r.internal(a) && !word.List("test tests testing ci").HasAny(word.Split(a.host))
}

// databaseTasks are the words of a framework's tasks that change its database.
const databaseTasks word.List = "migrate migrations db seed loaddata fixtures schema ecto"

// useDatabase raises the environment to that of the database which the project's
// settings name. A command that changes a database on another host is also
// beyond undoing from here; a test run is held only if the host's name says so.
func (r run) useDatabase(tests bool) {
	host, file := r.databaseHost(tests)
	a := parseAddress(host)
	if host == "" || a.local() {
		return
	}
	env := r.environmentOf(host)
	far := !tests && strings.Contains(a.host, ".") && !r.internal(a)
	if env <= r.env && !far {
		return
	}
	outer := r.scope
	r.env, r.learned = max(r.env, env), true
	r.add(effectKind{action: approval.WriteModify, irreversible: far}, "effect.use_database", host, host, cmp.Or(r.relative(file), "/$ENV")[1:])
	r.scope, r.env = outer, max(r.env, env)
}

// databaseHost returns the host of the project's database, and the file that
// names it. As with dotenv, the command's own variables come first, then the
// agent's environment, and then the files from the most particular one on.
func (r run) databaseHost(tests bool) (host, file string) {
	stage := r.Value("--env -e --environment")
	for _, pair := range r.Env {
		name, value, _ := strings.Cut(pair, "=")
		if word.List("DATABASE_URL DB_URL DB_HOST").Has(name) {
			return "", "" // the call says, and is judged by that
		} else if word.List("APP_ENV RAILS_ENV NODE_ENV").Has(name) {
			stage = value
		}
	}
	names := []string{".env.local", ".env", "prisma/.env"}
	if tests {
		names = append([]string{".env.test.local", ".env.test", ".env.testing"}, names...)
	} else if stage != "" && !strings.Contains(stage, "/") {
		names = append([]string{".env." + stage}, names...)
	}
	files := append([]string{""}, r.envFiles...)
	for _, dir := range slices.Compact([]string{r.dir, r.places.Root}) {
		for _, name := range names {
			files = append(files, dir+"/"+name)
		}
	}
	if r.host != "" || !place.OnDisk(r.dir) {
		return "", ""
	}
	settled := false
	for _, candidate := range files {
		fact, ok := r.ask(approval.Question{Kind: approval.FactDatabase, Path: candidate})
		if !ok || settled || len(fact.Values) == 0 {
			continue
		}
		// The tool's shell may lack the agent's variables, and not every tool reads .env.local.
		// So those can name a worse host, but cannot hide the one in .env.
		settled = candidate != "" && path.Base(candidate) != ".env.local"
		forTests := func(pair string) bool { return strings.Contains(strings.SplitN(pair, "=", 2)[0], "TEST") }
		ownForTests := tests && slices.ContainsFunc(fact.Values, forTests)
		for _, pair := range fact.Values {
			_, other, _ := strings.Cut(pair, "=")
			worse := host == "" || r.environmentOf(other) > r.environmentOf(host) || parseAddress(host).local()
			if other != "" && forTests(pair) == ownForTests && worse {
				host, file = other, candidate
			}
		}
	}
	return host, file
}
