package phrase

// findingSentences say what the gate looked up, and what `doctor` found at a target.
var findingSentences = catalog{
	"note.findings_changed": {"This was approved, but not run: just before it would have run, the gate's look-up gave new findings. Please decide again.", "此调用已获批准但未执行：执行前网关再次查询，有了新的发现。请重新决定。"},

	"finding.alarm.dependents": {"{1} is in use: it is needed by {2}.", "{1} 正在使用中：{2} 依赖于它。"},
	"finding.alarm.sessions":   {"{1} is in use: other sessions ({2}) use it now.", "{1} 正在使用中：另有 {2} 个会话正在使用它。"},
	"finding.alarm.read":       {"{1} may be in use: it was last read at {2}.", "{1} 可能正在使用中：最近一次读取于 {2}。"},
	"finding.alarm.failed":     {"The look-up in {1} failed ({2}), so what depends on this call is not known.", "在 {1} 中的查询失败（{2}），因此不知道有什么依赖于此调用的对象。"},
	"finding.alarm.timeout":    {"The look-up in {1} did not finish in time, so what depends on this call is not known.", "在 {1} 中的查询未能按时完成，因此不知道有什么依赖于此调用的对象。"},
	"finding.alarm.too_many":   {"Further objects that this call names ({1}) were not looked up.", "此调用涉及的另外 {1} 个对象未被查询。"},

	"finding.cascade.drop":     {"Dropping {1} with CASCADE would also drop {2}.", "CASCADE 会连同 {1} 一起删除 {2}。"},
	"finding.cascade.truncate": {"Truncating {1} with CASCADE would also empty {2}.", "CASCADE 会连同 {1} 一起清空 {2}。"},
	"finding.cascade.delete":   {"Deleting from {1} also deletes the matching rows of {2} (ON DELETE CASCADE).", "从 {1} 删除行时，{2} 中对应的行也会被删除（ON DELETE CASCADE）。"},

	"finding.estimate.rows": {"Rows of {1} that would change: about {2}. This is the planner's estimate, not a count.", "查询规划器估计 {1} 中将有 {2} 行被改动。这是估计值，并非实际计数。"},
	"finding.estimate.none": {"There is no estimate of how many rows of {1} would change.", "无法估计 {1} 中将有多少行被改动。"},

	"finding.size.rows":     {"{1} has about {2} rows, and takes {3}.", "{1} 约有 {2} 行，占用 {3}。"},
	"finding.size.bytes":    {"{1} takes {2}.", "{1} 占用 {2}。"},
	"finding.size.empty":    {"{1} has no rows.", "{1} 中没有行。"},
	"finding.size.no_count": {"{1} takes {2}; its statistics count no rows, but may be behind.", "{1} 占用 {2}；统计信息中没有行，但可能已过时。"},
	"finding.size.locked":   {"{1} could not be measured, as when it is locked; its statistics say about {2} rows.", "无法测量 {1}（例如被锁定）；统计信息显示约有 {2} 行。"},
	"finding.size.missing":  {"{1} was not found. It may be temporary, not yet committed, or in a schema that the gate did not search.", "未找到 {1}。它可能是临时对象、尚未提交，或位于网关未搜索的模式中。"},

	"finding.depends.view":    {"Views on {1}: {2}.", "依赖 {1} 的视图：{2}。"},
	"finding.depends.key":     {"Foreign keys to {1}: {2}.", "引用 {1} 的外键：{2}。"},
	"finding.depends.trigger": {"Triggers on {1}: {2}.", "{1} 上的触发器：{2}。"},
	"finding.depends.other":   {"Also depending on {1}: {2}.", "其他依赖 {1} 的对象：{2}。"},
	"finding.depends.parent":  {"{1} is part of {2}, so whatever uses that table uses its rows.", "{1} 是 {2} 的一部分，使用该表的对象也会用到其中的行。"},
	"finding.depends.none":    {"The catalog lists nothing that depends on {1}. It does not know of applications, or of names inside functions.", "系统目录中没有依赖 {1} 的对象。系统目录不了解应用程序，也不了解函数体中的名称。"},

	"finding.activity.sessions": {"Other sessions ({2}) that have a lock on {1}, or named it in the last 10 minutes: {3}.", "另有 {2} 个会话持有 {1} 的锁，或在最近 10 分钟内用到它：{3}。"},
	"finding.activity.read":     {"{1} was last read at {2}.", "{1} 最近一次读取于 {2}。"},
	"finding.activity.written":  {"Rows of {1} written since it was analysed at {3}: {2}.", "自 {3} 分析以来，{1} 有 {2} 行被写入。"},
	"finding.activity.counts":   {"Use of {1} since its statistics began: scans {2}; rows inserted {3}, updated {4}, deleted {5}.", "自开始统计以来，{1} 被扫描 {2} 次，插入 {3} 行，更新 {4} 行，删除 {5} 行。"},

	"finding.webhook.says": {"{1}: {2}", "{1}：{2}"},

	"finding.scope.unseen":   {"Part of this call names nothing that the gate can look up, so what depends on that part is not known.", "此调用的一部分没有网关可查询的对象，因此不知道有什么依赖于该部分。"},
	"finding.scope.unknown":  {"Nothing was looked up: the gate has no PostgreSQL target named {1}.", "未进行查询：网关没有名为 {1} 的 PostgreSQL 目标。"},
	"finding.scope.closed":   {"Nothing was looked up: the agent {2} may not use the target {1}.", "未进行查询：智能体 {2} 无权使用目标 {1}。"},
	"finding.scope.namesake": {"The call's database has the name of the target {1}, but may be another. These findings are about the target.", "此调用的数据库与目标 {1} 同名，但可能并非同一个。以上发现针对的是该目标。"},
	"finding.scope.asked":    {"{1}, at {2}.", "{1}，于 {2}。"},
}
