package phrase

import "sync"

// viewWords are the titles and labels of a request's view. They are never stored.
var viewWords = sync.OnceValue(func() catalog {
	return catalog{
		"source.gate":    {"What the gate found", "网关的分析"},
		"source.person":  {"What people changed", "人工修改"},
		"source.machine": {"Reported from the agent's machine (not verified)", "智能体所在机器的报告（未经核实）"},
		"source.result":  {"Reported by the agent afterwards (not verified)", "智能体事后的报告（未经核实）"},
		"source.model":   {"What a model says (not verified)", "模型的意见（未经核实）"},
		"source.server":  {"What the MCP server says about its tool (not verified)", "MCP 服务器对其工具的说明（未经核实）"},
		"source.agent":   {"What the agent says (not verified)", "智能体的说法（未经核实）"},

		"view.effect":        {"Effect", "影响"},
		"view.why":           {"Why", "原因"},
		"view.impact":        {"Impact", "波及范围"},
		"view.via":           {"Found in", "出处"},
		"view.lost":          {"Would lose", "将丢失"},
		"view.lost_files":    {"{1} file(s) with no other copy, {2}: {3}", "{1} 个没有其他副本的文件，共 {2}：{3}"},
		"view.lost_commits":  {"{1} commit(s): {2}", "{1} 个提交：{2}"},
		"view.can_undo":      {"Undo", "撤销"},
		"view.undo_all":      {"A snapshot will keep its files, so fermata undo can take it back.", "快照会保留相关文件，可用 fermata undo 撤销。"},
		"view.undo_partly":   {"A snapshot will keep its files for fermata undo, except as follows.", "快照会保留相关文件供 fermata undo 使用，但以下内容除外。"},
		"view.undo_none":     {"fermata undo cannot take it back.", "fermata undo 无法撤销此调用。"},
		"view.not_covered":   {"Not covered", "未涵盖"},
		"view.opinion":       {"Opinion", "意见"},
		"view.edited":        {"Edited", "已修改"},
		"view.result":        {"Result", "结果"},
		"view.withheld":      {"The output is not shown: it may hold credentials, or was not kept.", "不显示输出：其中可能含有凭据，或未被保留。"},
		"view.undo":          {"Rollback", "回滚"},
		"view.description":   {"Description", "说明"},
		"view.purpose":       {"Purpose", "目的"},
		"view.summary":       {"Summary", "概述"},
		"view.user":          {"User asked", "用户的要求"},
		"view.dialogue":      {"Dialogue", "对话"},
		"view.reasoning":     {"Reasoning", "推理过程"},
		"view.justification": {"On the risk", "对风险的说明"},
		"view.output":        {"Tool output", "工具的输出"},
		"view.self":          {"Its name", "自称"},
		"view.sender":        {"Sent by", "委派方"},
		"view.label":         {"Label", "标签"},

		"view.irreversible": {"cannot be undone", "无法撤销"},
		"view.opaque":       {"could not be fully analysed", "无法完全分析"},
		"radius.service":    {"reaches the whole service", "影响整个服务"},
		"radius.account":    {"reaches the whole account", "影响整个账户"},
		"view.edit":         {"revision {1}, by {2}, who changed {3}", "第 {1} 版，{2} 修改了 {3}"},
		"view.succeeded":    {"succeeded", "成功"},
		"view.failed":       {"failed", "失败"},
		"view.abridged":     {"Only part of this call was kept.", "此调用仅保留了部分内容。"},
		"view.more":         {"… and {1} more", "……另有 {1} 项"},
	}
})
