package program

// migrationRules are what the commands of most migration tools have in common.
var migrationRules = []Rule{
	{"create|new|revision", Builds}, // whatever the new migration is called
	{"... drop|dropAll|drop-all|reset|clean|fresh|refresh|*:drop", DestroysService},
	{"... down|down-to|downgrade|rollback*|revert|undo|redo|*:rollback|*:down|*:undo*|*:revert", Destroys},
	{"... status|version|info|history|current|heads|show|validate|check|diff|inspect|lint|ls|*:status|*:list|*:show", Inspects},
	{"... create|new|revision|generate|init|format|compile|add|*:make|*:generate|*:create", Builds},
}

const migrationOptions = "-path -database -dir -source -c -m --url --env --schema --name"

// Prisma has rules and commands of its own, which frameworks that embed it share.
var (
	prismaCommands = []Program{
		{Names: "db", Commands: []Program{{Names: "execute", Script: "--file", Host: "--url", Else: SQLClient}, {Names: "push", Traits: Understood}}},
	}
	prismaRules = []Rule{
		{"--force-reset|--accept-data-loss", Destroys},
		// Prisma empties the shadow database, so it must be one that was made for that.
		{"migrate diff --shadow-database-url !--shadow-database-url=*shadow*|--shadow-database-url=*SHADOW*", DestroysService},
	}
)

// The commands of Laravel's artisan and of Symfony's console. Both are scripts
// that php is given, and that Sail, DDEV and the like start in a container.
var (
	artisanCommands = []Program{{Names: "tinker", Code: "--execute", Language: PHP, Else: Console}}
	artisanRules    = []Rule{
		{"test", Builds | RunsTests},
		{"schema:dump --prune", Discards}, // deletes every migration file
		{"queue:clear|horizon:clear|model:prune", Destroys},
		{"vendor:publish|stub:publish|lang:publish|config:publish|livewire:publish !--force", Builds},
	}
	symfonyCommands = []Program{{Names: "dbal:run-sql doctrine:query:sql d:q:s", Roles: "code", Else: SQLClient}}
	symfonyRules    = []Rule{
		{"d:d:d|d:s:d", DestroysService},
		{"d*:f*:l*|hautelook:fixtures:load !--append", Destroys}, // empties every table first
		{"d*:s*:u* -f|--force", Destroys},                        // drops what the entities no longer have
		{"d*:m*:m* first|prev|0", Destroys},
		{"d*:m*:e* --down", Destroys},
	}
	// phpTools are the subcommands by which those scripts are started.
	phpTools = []Program{
		{Names: "*artisan art", Dry: "--pretend", Traits: UsesDatabase | OneTask, Commands: artisanCommands, Rules: artisanRules, Else: RunsTasks},
		{Names: "*console", Traits: UsesDatabase | OneTask, Commands: symfonyCommands, Rules: symfonyRules, Else: RunsTasks},
	}
)

// railsRules are the tasks that lose data although their names do not say so.
// Rails has a database for tests, and preparing that one is everyday work.
var railsRules = []Rule{
	{"... db:setup|db:schema:load*|db:structure:load*|db:fixtures:load|db:seed:replant|db:migrate:redo*", Destroys | UsesDatabase | SparesTests},
	{"... db:migrate ... VERSION=0", Destroys | UsesDatabase | SparesTests},
}

// frameworks is web frameworks' own commands, ORMs, migration tools and scaffolders.
// A task that no rule matches is judged by its name, which is enough for db:drop.
var frameworks = []Program{
	{
		Names: "rails", Valued: "-e", Language: Ruby, Traits: UsesDatabase,
		Commands: []Program{
			{Names: "runner r", Valued: "--environment", Roles: "code", Else: Console},
			{Names: "new", Valued: "-d --database -m --template -j --javascript -c --css", Rules: []Rule{{"-f|--force", Scaffolds}}},
		},
		Rules: []Rule{
			{"credentials:show|credentials:edit", Reveals}, {"console|c", Console}, {"dbconsole|db", SQLClient},
			{"routes|db:migrate:status|db:version", Inspects}, {"test", Builds | RunsTests}, {"generate|g", Builds}, {"d", Destroys},
		},
		Shared: railsRules, Else: RunsTasks,
	},
	{Names: "rake", Valued: "-I", Script: "-f --rakefile", Chdir: "-C --directory", Dry: "-n", Shared: railsRules, Else: RunsTasks},
	{
		Names: "manage.py django-admin", Valued: "-e", Language: Python, Traits: UsesDatabase | OneTask,
		Commands: []Program{
			{Names: "shell shell_plus", Code: "-c --command", Else: Console},
			{Names: "dbshell", Roles: "code", Else: SQLClient},
		},
		Rules: []Rule{
			{"flush|reset_db|reset_schema", DestroysService}, {"migrate * zero !--fake|--plan", Destroys}, {"createsuperuser|changepassword", Grants},
			{"showmigrations|sqlmigrate|check", Inspects}, {"test", Builds | RunsTests},
		},
		Else: RunsTasks,
	},
	{Names: "django", Traits: UsesDatabase, Rules: []Rule{{"flush", DestroysService}}}, // as in "python -m django"
	{Names: "flask", Valued: "-e", Language: Python, Traits: UsesDatabase, Rules: []Rule{
		{"shell", Console}, {"db downgrade", Destroys}, {"init-db|initdb|init_db", Destroys}, {"routes", Inspects},
	}, Else: RunsTasks},
	{
		Names: "artisan", Valued: "-e", Dry: "--pretend", Traits: UsesDatabase | OneTask, Commands: artisanCommands,
		Shared: artisanRules, Else: RunsTasks,
	},
	{Names: "console", Commands: symfonyCommands, Rules: symfonyRules},
	{Names: "sail symfony ddev lando", Commands: phpTools, Rules: []Rule{
		{"down|rm -v|--volumes", Destroys}, {"stop -R|--remove-data", Destroys}, {"import-db|db-import", Destroys},
	}},
	{Names: "wp drush", Commands: []Program{
		{Names: "db", Commands: []Program{{Names: "query", Language: MySQL, Roles: "code", Else: SQLClient}}},
		{Names: "sql:query sql-query sqlq", Roles: "code", Script: "--file", Else: SQLClient},
		{Names: "eval php:eval php-eval ev", Language: PHP, Roles: "code", Else: Console},
	}, Rules: []Rule{
		{"db clean|import", DestroysService}, {"site empty", DestroysService}, {"site:install|site-install|si|sql:sync|sql-sync|sql:create", DestroysService},
		{"search-replace !--export", Destroys},
	}},
	{Names: "mix", OneDash: true, Commands: []Program{{Names: "run", Code: "-e --eval", Rules: []Rule{{"-e|--eval", Console}}}, {Names: "eval", Roles: "code", Else: Console}}, Rules: []Rule{
		{"... ecto.reset|ash.reset", DestroysService | UsesDatabase | SparesTests}, {"release|*.gen.*", Builds},
		{"ecto.migrate", Operates | UsesDatabase},
	}, Else: RunsTasks},

	{
		Names: "prisma", Remote: true, OneDash: true, Valued: migrationOptions + " --shadow-database-url", Traits: UsesDatabase,
		Commands: prismaCommands, Rules: prismaRules, Shared: migrationRules, Else: Operates,
	},
	{Names: "rw redwood blitz", Commands: []Program{{Names: "prisma", Traits: UsesDatabase, Commands: prismaCommands, Rules: prismaRules, Shared: migrationRules}}},
	{Names: "drizzle-kit", Remote: true, OneDash: true, Valued: migrationOptions, Traits: UsesDatabase, Rules: []Rule{
		{"push* --force", Destroys}, // accepts every statement that loses data
	}, Commands: []Program{{Names: "push", Traits: Understood}}, Shared: migrationRules, Else: Operates},
	{
		Names: "typeorm typeorm-*", Remote: true, OneDash: true, Valued: migrationOptions + " -d --dataSource", Traits: UsesDatabase,
		Commands: []Program{{Names: "query", Roles: "code", Else: SQLClient}},
		Rules:    []Rule{{"schema:sync", Destroys}}, Shared: migrationRules, Else: Operates,
	},
	{Names: "flyway", Remote: true, OneDash: true, Traits: UsesDatabase, Rules: []Rule{
		{"... clean", DestroysService}, {"... undo", Destroys}, {"... migrate", Operates}, // it runs several commands in turn
	}, Shared: migrationRules, Else: Operates},
	{Names: "atlas", Remote: true, OneDash: true, Valued: migrationOptions, Traits: UsesDatabase, Rules: []Rule{
		{"schema apply --auto-approve", Destroys}, // drops what the desired schema lacks
	}, Shared: migrationRules, Else: Operates},
	{Names: "dbt", Remote: true, OneDash: true, Valued: migrationOptions + " -s --select --exclude", Rules: []Rule{
		{"--full-refresh|-f", Destroys}, {"clean", Builds},
	}, Shared: migrationRules, Else: Operates},
	{
		Names:  "migrate goose dbmate liquibase alembic knex sequelize sequelize-cli sqlx diesel sqitch sql-migrate",
		Remote: true, OneDash: true, Valued: migrationOptions, Traits: UsesDatabase, Shared: migrationRules, Else: Operates,
	},
	{
		Names:  "mikro-orm mikro-orm-esm kysely node-pg-migrate db-migrate migrate-mongo graphile-migrate sea-orm-cli aerich yoyo phinx payload",
		Traits: UsesDatabase, Rules: []Rule{
			{"... fresh|refresh|*:fresh|*:refresh", DestroysService}, {"... down|downgrade|redo|*:down", Destroys},
		},
	},
	{Names: "hasura", Rules: []Rule{{"migrate apply --down|--goto|--type=down", Destroys}}},
	{Names: "strapi", Rules: []Rule{{"import|transfer", Destroys | UsesDatabase}}}, // both delete what the destination holds
	{Names: "dotnet-ef", Traits: UsesDatabase, Rules: []Rule{{"database drop", Destroys}, {"database update 0", Destroys}}},

	{Names: "create-*", Valued: "-t --template", Rules: []Rule{{"--overwrite|-f|--force", Scaffolds}}},
	{Names: "degit tiged giget", Rules: []Rule{{"* -f|--force|--force-clean", Scaffolds}}},
	{Names: "vue nuxi laravel sv react-native tauri spring", Valued: "-t --template -p --preset", Rules: []Rule{
		{"create|init|new -f|--force|--no-dir-check|--replace-directory", Scaffolds},
	}},
	{Names: "cookiecutter", Chdir: "-o --output-dir", Roles: "text", Rules: []Rule{{"-f|--overwrite-if-exists !-s|--skip-if-file-exists", Scaffolds}}},
	{Names: "copier", Valued: "-d --data -r --vcs-ref", Dry: "-n --pretend", Rules: []Rule{{"copy * -f|--force|-w|--overwrite", Scaffolds}}},
	{Names: "yo", Roles: "text", Rules: []Rule{{"-f|--force", Scaffolds}}},
	{Names: "shadcn shadcn-*", Rules: []Rule{{"add -o|--overwrite", Discards}}}, // replaces components that the team has adapted
}
