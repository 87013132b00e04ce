package program

const postgres = "-h --host -p --port -U --username -d --dbname"

// databases is the clients and tools of databases and queues.
var databases = []Program{
	{
		Names: "psql pgcli", Remote: true, Language: PostgreSQL, Roles: "target", Valued: postgres + " -v --set -F -P -R",
		Host: "-h --host", Code: "-c --command", Script: "-f --file", Output: "-o --output", Else: SQLClient,
	},
	{
		Names: "mysql mariadb mycli", Remote: true, Language: MySQL, Valued: "-P --port -u --user -D --database -S --socket",
		Host: "-h --host", Code: "-e --execute", Else: SQLClient,
	},
	{
		Names: "sqlite sqlite3 litecli duckdb", Remote: true, OneDash: true, Language: SQLite, Roles: "database code",
		Valued: "-separator -nullvalue", Code: "-cmd -c", Script: "-init", Else: SQLClient,
	},
	{Names: "sqlcmd", Remote: true, Valued: "-h -d -U -P -c -f", Host: "-S", Code: "-q -Q --query", Script: "-i", Else: SQLClient},
	{
		Names: "clickhouse-client snowsql cqlsh trino usql sqlplus", Remote: true, Valued: "-S -i -d -U -P -u",
		Host: "-h --host", Code: "-q -Q --query -e --execute -c --command", Script: "-f --file", Else: SQLClient,
	},
	{
		Names: "cockroach", Remote: true, Language: PostgreSQL, Roles: "target", Valued: "--url", Host: "--host", Code: "-e --execute", Script: "-f --file",
		Rules: []Rule{{"sql", SQLClient}}, Else: ByVerbs,
	},
	{Names: "clickhouse", Remote: true, Host: "-h --host", Code: "-q --query", Script: "--queries-file", Rules: []Rule{{"client|local", SQLClient}}, Else: ByVerbs},
	{
		Names: "mysqlsh ysqlsh vsql mssql-cli spanner-cli beeline hive spark-sql impala-shell presto",
		Host:  "-h --host -S --server", Code: "-c --command -e --execute -q -Q --query", Script: "-f --file",
		Rules: []Rule{{"-c|--command|-e|--execute|-q|-Q|--query|-f|--file", SQLClient}},
	},
	{Names: "snow", Code: "-q --query", Script: "-f --filename", Rules: []Rule{{"sql", SQLClient | Hosted}}},
	{Names: "dolt", Language: MySQL, Code: "-q --query", Rules: []Rule{{"sql", SQLClient}}},
	{Names: "sqlite-utils", Language: SQLite, Roles: "database code", Rules: []Rule{{"query", SQLClient}}},
	{Names: "cypher-shell", Rules: []Rule{{"... *DETACH*DELETE*|*detach*delete*|DROP*|drop*", Destroys}}},
	{Names: "redis-cli valkey-cli keydb-cli", Remote: true, Valued: "-p -a -n -s -r -i --user --pass --pattern --eval", Host: "-h -u", Else: Redis},
	{
		Names: "mongo mongosh", Remote: true, Valued: "--port -u -p --username --password --authenticationDatabase",
		Host: "--host", Code: "--eval", Script: "-f --file", Else: Mongo,
	},

	{Names: "dropdb pg_dropcluster pg_resetwal", Remote: true, Else: DestroysService},
	{Names: "createuser dropuser", Remote: true, Else: Grants},
	{Names: "createdb initdb", Remote: true, Else: Adds},
	{Names: "pg_isready pg_config pg_lsclusters mysqlshow mongostat", Remote: true, Else: Inspects},
	{Names: "pg_dump pg_dumpall", Remote: true, Valued: postgres + " -t -n -F", Output: "-f --file", Else: Inspects},
	{Names: "mysqldump mariadb-dump mongodump mongoexport", Remote: true, Else: Inspects},
	{Names: "pg_restore", Remote: true, Valued: postgres, Rules: []Rule{{"-l|--list", Inspects}, {"-c|--clean", Destroys}}, Else: Operates},
	{Names: "mongorestore mongoimport", Remote: true, Dry: "--dryRun", Rules: []Rule{{"--drop", Destroys}}, Else: Operates},
	{Names: "vacuumdb reindexdb pgbench", Remote: true, Else: Operates},
	{Names: "mysqlimport", Remote: true, Rules: []Rule{{"-d|--delete", Destroys}}, Else: Operates},
	{Names: "neo4j-admin", Rules: []Rule{{"--overwrite-destination|--force", DestroysService}}},
	{Names: "pg_rewind pg_archivecleanup", Dry: "-n", Else: Destroys},
	{Names: "pg_ctl pg_ctlcluster", Remote: true, Rules: []Rule{{"... status", Inspects}, {"... promote", Halts}}, Else: Builds},
	{Names: "mysqladmin", Remote: true, Valued: "-h -u -P", Rules: []Rule{
		{"... drop", DestroysService}, {"... password", Grants}, {"... shutdown|kill", Halts}, {"... create|flush-*", Operates},
	}, Else: Inspects},
	{Names: "influx nodetool cbq curator_cli patronictl", Remote: true, Else: ByRemoteVerbs},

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
