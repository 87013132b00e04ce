package phrase

import "sync"

// reportSentences tell of lost files, of an agent that has gone, and of nobody listening.
var reportSentences = catalog{
	"notice.files.lost":    {"An agent destroyed files that had no other copy ({1})", "智能体删除或替换了 {1} 个没有其他副本的文件"},
	"notice.files.undo":    {"To bring them back, on its machine: {1}", "如需恢复，请在其所在机器上运行：{1}"},
	"notice.files.unkept":  {"No snapshot has {1} of them.", "其中 {1} 个没有快照。"},
	"notice.files.paths":   {"Files: {1}", "文件：{1}"},
	"notice.files.call":    {"Call: {1}", "调用：{1}"},
	"notice.files.project": {"Project: {1}", "项目：{1}"},

	"away.resume": {
		"The agent is no longer waiting, so the call has not run. The approval holds for {1} min. Resume the session, and ask it to try the call again: {2}",
		"智能体已不再等待，因此调用尚未执行。批准在 {1} 分钟内仍然有效。请恢复会话，并让它重试此调用：{2}",
	},
	"away.again": {
		"The agent is no longer waiting, so the call has not run. The approval holds for {1} min. Resume the agent, or run its command again: the same call in the same execution uses this approval.",
		"智能体已不再等待，因此调用尚未执行。批准在 {1} 分钟内仍然有效。请恢复智能体或重新运行其命令：同一次执行中的相同调用会使用此批准。",
	},

	"unheard.all":     {"nobody would hear of a held call: no channel reaches anyone", "没有人会收到待审批调用的通知：没有任何渠道能联系到人"},
	"unheard.risks":   {"nobody would hear of a held call whose risk is {1}: no channel takes it to an approver", "没有人会收到风险为 {1} 的待审批调用的通知：没有渠道会将其送达审批人"},
	"unheard.desktop": {"a held call shows only on the gate's own desktop, so nobody would hear of it while you are away", "待审批调用只会显示在网关所在的桌面上，你离开时没有人会收到通知"},
}

// reportWords are the titles and labels of an execution's report. They are never stored.
var reportWords = sync.OnceValue(func() catalog {
	return catalog{
		"report.title":       {"Execution {1}", "执行 {1}"},
		"report.project":     {"Project", "项目"},
		"report.task":        {"Task", "任务"},
		"report.time":        {"Time", "时间"},
		"report.calls":       {"Calls: {1}", "{1} 次调用"},
		"report.all_calls":   {"All its calls", "全部调用"},
		"report.resume":      {"Resume", "恢复会话"},
		"report.waiting":     {"Needs you", "需要你处理"},
		"report.no_waiting":  {"Nothing waits for you.", "没有需要你处理的事项。"},
		"report.decide":      {"Read and decide", "查看并审批"},
		"report.not_run":     {"approved, not run", "已批准，未执行"},
		"report.review":      {"Edits wait for review", "有修改等待审阅"},
		"report.lost":        {"Only copies that were lost", "丢失的唯一副本"},
		"report.bring_back":  {"To bring them back, on the agent's machine:", "如需恢复，请在智能体所在机器上运行："},
		"report.undone":      {"put back", "已恢复"},
		"report.not_kept":    {"no snapshot has it", "没有快照"},
		"report.only_copy":   {"only copy", "唯一副本"},
		"report.files":       {"Files changed", "变更的文件"},
		"report.no_files":    {"No changed files were reported.", "没有报告任何文件变更。"},
		"report.unlisted":    {"Further changes, too many to list: {1}", "另有 {1} 项变更因数量过多而未列出。"},
		"report.failed":      {"Calls that failed", "失败的调用"},
		"report.approved":    {"Approved", "已批准"},
		"report.refused":     {"Refused", "已拒绝"},
		"report.not_covered": {"What undo cannot take back", "无法撤销的内容"},
		"report.unseen":      {"Calls whose end was not seen", "未看到结束的调用"},
		"report.unseen_more": {"Files changed since it began: {1}, perhaps not all by it. To see them:", "自其开始以来有 {1} 个文件发生变更，未必都由它造成。查看方法："},
		"report.undos":       {"Undos", "撤销记录"},
		"report.undo":        {"put back: {1}, left alone: {2}", "已恢复 {1} 个文件，{2} 个未改动"},
		"report.show_all":    {"Show everything", "显示全部"},
		"report.unverified":  {"The project, the task, files and failures are as the agent's machine reported them.", "项目、任务、文件和失败情况均来自智能体所在机器的报告。"},

		"change.created": {"created", "新建"},
		"change.changed": {"changed", "修改"},
		"change.deleted": {"deleted", "删除"},

		"executions.hint":        {"Search by project, task, agent or id", "按项目、任务、智能体或编号搜索"},
		"executions.only_paused": {"Paused only", "仅显示已暂停"},
		"executions.none_paused": {"No execution is paused", "没有已暂停的执行"},
	}
})
