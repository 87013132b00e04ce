package program

// databases is database and queue clients, and migration tools.
func databases() []Program {
	const postgres = "-h --host -p --port -U --username -d --dbname"
	return []Program{
		{Names: "psql pgcli", Remote: true, Valued: postgres + " -c --command -f --file -v --set -F -P -R", Output: "-o --output", Else: SQLClient},
		{Names: "mysql mariadb mycli", Remote: true, Valued: "-h --host -P --port -u --user -D --database -e --execute -S --socket", Else: SQLClient},
		{Names: "sqlite sqlite3 litecli duckdb", Remote: true, OneDash: true, Valued: "-cmd -c -init -separator -nullvalue", Else: SQLClient},
		{Names: "clickhouse-client sqlcmd snowsql cqlsh trino usql sqlplus", Remote: true, Valued: "-h --host -S -q -Q --query -e --execute -c -f -i -d -U -P -u", Else: SQLClient},
		{Names: "cockroach clickhouse", Remote: true, Valued: "-e --execute -q --query --host --url", Rules: []Rule{{"sql|client|local", SQLClient}}, Else: ByVerbs},
		{Names: "redis-cli valkey-cli keydb-cli", Remote: true, Valued: "-h -p -a -n -u -s -r -i --user --pass --pattern --eval", Else: Redis},
		{Names: "mongo mongosh", Remote: true, Valued: "--eval --host --port -u -p --username --password --authenticationDatabase -f --file", Else: Mongo},

		{Names: "dropdb pg_dropcluster pg_resetwal", Remote: true, Else: DestroysService},
		{Names: "createuser dropuser", Remote: true, Else: Grants},
		{Names: "createdb initdb", Remote: true, Else: Adds},
		{Names: "pg_isready pg_config pg_lsclusters mysqlshow mongostat", Remote: true, Else: Inspects},
		{Names: "pg_dump pg_dumpall", Remote: true, Valued: postgres + " -t -n -F", Output: "-f --file", Else: Inspects},
		{Names: "mysqldump mariadb-dump mongodump mongoexport", Remote: true, Else: Inspects},
		{Names: "pg_restore", Remote: true, Valued: postgres, Rules: []Rule{{"-l|--list", Inspects}, {"-c|--clean", Destroys}}, Else: Operates},
		{Names: "mongorestore mongoimport", Remote: true, Dry: "--dryRun", Rules: []Rule{{"--drop", Destroys}}, Else: Operates},
		{Names: "vacuumdb reindexdb pgbench mysqlimport", Remote: true, Else: Operates},
		{Names: "pg_ctl pg_ctlcluster", Remote: true, Rules: []Rule{{"... status", Inspects}, {"... promote", Halts}}, Else: Builds},
		{Names: "mysqladmin", Remote: true, Valued: "-h -u -P", Rules: []Rule{
			{"... drop", DestroysService}, {"... password", Grants}, {"... shutdown|kill", Halts}, {"... create|flush-*", Operates},
		}, Else: Inspects},
		{Names: "influx nodetool cbq curator_cli patronictl", Remote: true, Else: ByRemoteVerbs},

		{
			Names: "migrate goose dbmate flyway liquibase alembic prisma knex sequelize sequelize-cli typeorm drizzle-kit atlas sqlx " +
				"diesel sqitch sql-migrate dbt",
			Remote: true, OneDash: true, Valued: "-path -database -dir -source -c --url --env --schema --name",
			Rules: []Rule{
				{"--force-reset|--accept-data-loss|--full-refresh", Destroys},
				{"... drop|dropAll|drop-all|reset|clean|*:drop", DestroysService},
				{"... down|down-to|downgrade|rollback*|revert|undo|redo|*:rollback|*:down|*:undo*|*:revert", Destroys},
				{"... status|version|info|history|current|heads|show|validate|check|diff|inspect|lint|ls|*:status|*:list|*:show", Inspects},
				{"... create|new|revision|generate|init|format|compile|add|*:make|*:generate|*:create", Builds},
			},
			Else: Operates,
		},

		{Names: "kafka-topics kafka-topics.sh kafka-consumer-groups kafka-consumer-groups.sh kafka-configs kafka-configs.sh kafka-acls kafka-acls.sh",
			Remote: true, Rules: []Rule{{"--delete*", Destroys}, {"--list|--describe", Inspects}, {"--reset-offsets !--execute", Inspects}}, Else: Changes},
		{Names: "kafka-delete-records kafka-delete-records.sh", Remote: true, Else: Destroys},
		{Names: "kafka-console-consumer kafka-console-consumer.sh", Remote: true, Else: Inspects},
		{Names: "kafka-console-producer kafka-console-producer.sh", Remote: true, Else: Sends},
		{Names: "mosquitto_sub", Remote: true, Else: Inspects}, //nolint:misspell // the program is spelt so
		{Names: "mosquitto_pub", Remote: true, Else: Sends},    //nolint:misspell // the program is spelt so
		{Names: "kcat kafkacat", Remote: true, Rules: []Rule{{"-C|-L|-Q", Inspects}}, Else: Sends},
		{Names: "rabbitmqctl rabbitmqadmin nats rpk pulsar-admin temporal", Remote: true, Valued: "-p -n -s", Else: ByRemoteVerbs},
		{Names: "celery airflow", Remote: true, Valued: "-A", Else: ByVerbs},
	}
}
