package phrase

// impactSentences tell what the agent's side looked up about a call.
var impactSentences = catalog{
	"effect.replace_only_copy": {"Replaces {1}, of which there is no other copy.", "替换 {1}，该文件没有其他副本。"},
	"effect.git_hook":          {"Changes the Git hook {1}, which will later run outside any gate.", "更改 Git 钩子 {1}，它之后将在不经审批的情况下运行。"},
	"effect.use_database":      {"Uses the database at {1}, which {2} names.", "使用 {2} 中指定的数据库 {1}。"},

	// Stored requests carry these as their impact.
	"impact.files":          {"{1} holds {2} file(s), {3}.", "{1} 含 {2} 个文件，共 {3}。"},
	"impact.files_at_least": {"{1} holds at least {2} file(s), {3}; not all could be counted.", "{1} 至少含 {2} 个文件，共 {3}；未能全部统计。"},
	"impact.absent":         {"Nothing is at {1} now.", "{1} 目前不存在。"},
	"impact.link":           {"{1} is a link to {2}.", "{1} 是指向 {2} 的链接。"},
	"impact.uncommitted":    {"{1} file(s) with uncommitted changes would lose them: {2}", "{1} 个文件的未提交更改将丢失：{2}"},
	"impact.untracked":      {"{1} untracked file(s) would go, not counting ignored ones: {2}", "将删除 {1} 个未跟踪文件（不含被忽略的文件）：{2}"},
	"impact.unpushed":       {"The repository {1} has {2} commit(s) that are on no remote: {3}", "仓库 {1} 有 {2} 个提交不在任何远程仓库中：{3}"},
	"impact.reset":          {"{1} commit(s) would leave the branch: {2}", "{1} 个提交将从分支上移除：{2}"},
	"impact.force_push":     {"{1}, as last fetched, would lose {2} commit(s): {3}", "按最近一次获取的状态，{1} 将丢失 {2} 个提交：{3}"},
	"impact.force_push_ok":  {"{1}, as last fetched, would lose no commit.", "按最近一次获取的状态，{1} 不会丢失任何提交。"},
	"impact.partial":        {"This preview is incomplete: it ran out of time or room.", "此预览不完整：时间或篇幅不足。"},
}
