package phrase

// operationSentences tell people of trouble with the gate itself.
var operationSentences = catalog{
	"alarm.settings": {"The settings file is not in force, so the earlier policy still applies: {1}", "设置文件未生效，仍沿用之前的策略：{1}"},
	"alarm.storage":  {"The gate's disk is full or cannot be written, so calls and decisions cannot be recorded. Free some space: {1}", "网关的磁盘已满或无法写入，调用和决定都无法记录。请释放空间：{1}"},
	"note.restored":  {"This may already have run: the gate was restored from a backup, and has no record of what happened after it.", "此调用可能已经执行过：网关已从备份恢复，备份之后发生的事没有记录。"},
}
