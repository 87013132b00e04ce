package phrase

// undoSentences say what a snapshot does not cover, and why an undo left a file alone.
var undoSentences = catalog{
	"undo.off":            {"Snapshots are switched off.", "快照功能已关闭。"},
	"undo.broken":         {"Snapshots are failing on this machine: {1}", "此机器上的快照正在失败：{1}"},
	"undo.no_project":     {"The call runs in no project, so only the files that it names are kept.", "此调用不在任何项目中运行，因此只保留它明确指定的文件。"},
	"undo.beyond_project": {"Anything that it does outside the project, or to Git's own records.", "它在项目之外或对 Git 自身记录所做的任何操作。"},
	"undo.beyond_sql":     {"Changes on a database server. A SQLite file in the project is kept.", "数据库服务器上的更改。项目中的 SQLite 文件会被保留。"},
	"undo.beyond_commits": {"The branch's move. Git's reflog has the commits that it leaves.", "分支的移动。被移出的提交可在 Git 的 reflog 中找到。"},
	"undo.beyond_folder":  {"What it writes into {1}, a folder outside the project.", "它写入项目之外的文件夹 {1} 的内容。"},

	"undo.gap_generated":  {"Generated files, which are not kept: {1}", "生成的文件，不予保留：{1}"},
	"undo.gap_repository": {"Git's own records: {1}", "Git 自身的记录：{1}"},
	"undo.gap_too_large":  {"{1} file(s) larger than {3}: {2}", "{1} 个大于 {3} 的文件：{2}"},
	"undo.gap_no_room":    {"{1} file(s) that did not fit on the disk or in the project's {3}: {2}", "{1} 个文件因磁盘已满或超出项目的 {3} 限额而未保留：{2}"},
	"undo.gap_no_time":    {"{1} file(s) that there was no time to copy yet: {2}", "{1} 个文件尚未来得及复制：{2}"},
	"undo.gap_unlisted":   {"{1} folder(s) that could not be listed, or not in time: {2}", "{1} 个文件夹无法列出或未能及时列出：{2}"},
	"undo.gap_after":      {"Changes in folders that there was no time to look at after the call.", "调用结束后未来得及检查的文件夹中的更改。"},
	"undo.gap_unreadable": {"{1} file(s) that cannot be read: {2}", "{1} 个文件无法读取：{2}"},

	"undo.note_lost":        {"This call deleted or replaced {1} file(s) whose content existed nowhere else: {2}.", "此调用删除或替换了 {1} 个没有其他副本的文件：{2}。"},
	"undo.note_lost_shared": {"This call, or another agent's that ran at the same time, deleted or replaced {1} file(s) whose content existed nowhere else: {2}.", "此调用或同时运行的另一个智能体的调用删除或替换了 {1} 个没有其他副本的文件：{2}。"},

	"undo.left_changed":     {"it has changed since", "此后已被更改"},
	"undo.left_doubt":       {"it is new, but someone else may have made it; to remove it, name it with --path or add --all", "这是新文件，但可能由他人创建；如需删除，请用 --path 指定，或加上 --all"},
	"undo.left_moved_in":    {"it may have been moved here, and be the only copy; to remove it, name it with --path", "此文件可能是从别处移来的，且可能没有其他副本；如需删除，请用 --path 指定"},
	"undo.left_not_kept":    {"no snapshot has its old content", "没有快照保存其旧内容"},
	"undo.left_cannot_keep": {"it is too large to keep before it is replaced", "文件过大，无法在替换前先行保留"},
	"undo.left_database":    {"another file of this database has changed since, and they only work together", "此数据库的另一个文件此后已被更改，而这些文件必须配套使用"},
	"undo.left_no_folder":   {"a file or a link now stands where its folder was", "其所在文件夹的位置现在是一个文件或链接"},
	"undo.left_error":       {"{1}", "{1}"},
}
