package phrase

import "sync"

// modelSentences give the opinion of the gate's own reviewer.
var modelSentences = catalog{
	"note.model_allow":   {"The model {1} would allow this. Models can be wrong or misled. It says: {2}", "模型 {1} 倾向于允许此调用。模型可能出错或被误导。其理由：{2}"},
	"note.model_deny":    {"The model {1} would deny this. It says: {2}", "模型 {1} 倾向于拒绝此调用。其理由：{2}"},
	"note.model_error":   {"The model {1} gave no verdict: its reply broke the protocol.", "模型 {1} 未给出判定：其回复不符合协议。"},
	"note.model_failed":  {"The model {1} gave no verdict: the call to it failed.", "模型 {1} 未给出判定：对它的调用失败。"},
	"note.model_breaker": {"The model has denied this agent repeatedly within the hour, so a person decides.", "模型在一小时内多次拒绝该智能体，因此交由人工决定。"},
	"model.approved":     {"Approved by the model {1}, not by a person. It says: {2}", "由模型 {1} 批准，未经人工审批。其理由：{2}"},
	"model.rejected":     {"Rejected by the model {1}, not by a person. It says: {2}", "由模型 {1} 拒绝，未经人工审批。其理由：{2}"},
}

// autoReviewWords are those of the console's panel, and are never stored.
var autoReviewWords = sync.OnceValue(func() catalog {
	return catalog{
		"nav.auto-reviews": {"Auto-reviews", "自动审查"},
		"auto.lead":        {"What a model saw and said when it reviewed a tool call.", "模型审查工具调用时看到了什么、说了什么。"},
		"auto.only":        {"Only the execution {1}.", "仅显示执行 {1}。"},
		"auto.title":       {"Auto-review", "自动审查"},
		"auto.linked":      {"Linked to a request", "已关联请求"},
		"auto.unlinked":    {"Not linked to a request", "未关联请求"},
		"auto.unlinked_more": {
			"A call that a reviewer stops never reaches the gate, so the riskiest are often here. They show for every execution.",
			"被审查模型拦下的调用不会到达网关，因此风险最高的往往在这里。它们在每个执行下都会显示。",
		},
		"auto.panel":      {"One that a tee captured is the agent's own claim.", "由 tee 捕获的记录属于智能体的自述。"},
		"auto.none":       {"None.", "无。"},
		"auto.more":       {"Show older ones", "查看更早的记录"},
		"auto.ambiguous":  {"two candidates, so no link", "有两个候选，故不关联"},
		"auto.suspected":  {"Calls that looked like a reviewer's but had no known layout, and were not recorded: {1}. Its program may have changed.", "有 {1} 次调用看似来自审查模型，但格式未知，因此未记录。其程序可能已更新。"},
		"auto.dropped":    {"Records that a tee could not deliver: {1}.", "有 {1} 条记录未能由 tee 送达。"},
		"auto.model_said": {"The model's verdict", "模型的判定"},
		"auto.gate_said":  {"The gate's answer", "网关的答复"},
		"auto.gate_short": {"gate: {1}", "网关：{1}"},
		"auto.gate_since": {"request: {1:state}", "请求：{1:state}"},
		"auto.outdated":   {"This is about the call before it was edited.", "此意见针对的是修改之前的调用。"},
		"auto.no_link":    {"No request is known to be for this call.", "没有已知对应此调用的请求。"},
		"auto.request":    {"Open the request", "打开请求"},
		"auto.claim":      {"The agent's side captured this. It grants nothing.", "此记录由智能体一侧捕获，不授予任何权限。"},
		"auto.abridged":   {"This record was too large, and part of it was cut.", "此记录过大，部分内容已被截去。"},
		"auto.risk":       {"its risk: {1}", "其评定风险：{1}"},
		"auto.reviewer":   {"Reviewer", "审查方"},
		"auto.model":      {"Model", "模型"},
		"auto.provider":   {"Provider", "提供方"},
		"auto.ending":     {"Reply", "回复"},
		"auto.took":       {"{1} ms", "{1} 毫秒"},
		"auto.now":        {"Now", "当前"},
		"auto.reasoning":  {"Reasoning", "推理过程"},
		"auto.raw":        {"Raw reply", "原始回复"},
		"auto.absent":     {"Absent.", "无。"},
		"auto.saw":        {"What the model saw", "模型看到的内容"},
		"auto.verbatim":   {"The request, verbatim", "请求原文"},

		"part.policy":       {"Policy", "策略"},
		"part.environment":  {"Environment", "环境"},
		"part.instructions": {"Project instructions", "项目指令"},
		"part.history":      {"History", "历史"},
		"part.pending":      {"Pending action", "待审操作"},

		"opinion.allow":  {"Allow", "允许"},
		"opinion.deny":   {"Deny", "拒绝"},
		"opinion.error":  {"Error", "错误"},
		"opinion.failed": {"Failed", "失败"},
		"told.allow":     {"allowed", "放行"},
		"told.ask":       {"held", "挂起待审"},
		"told.deny":      {"denied", "拒绝"},
		"broke.error":    {"No verdict: the reply broke the protocol.", "没有判定：回复不符合协议。"},
		"broke.failed":   {"No verdict: no whole reply came.", "没有判定：未收到完整回复。"},

		"ending.stop":           {"ended normally", "正常结束"},
		"ending.length":         {"hit its length limit", "达到长度上限"},
		"ending.tool_calls":     {"ended in a tool call", "以工具调用结束"},
		"ending.refusal":        {"was a refusal", "模型拒答"},
		"ending.provider_error": {"was the provider's error", "提供方报错"},
		"ending.truncated":      {"broke off", "中途断开"},
		"ending.cancelled":      {"was cancelled by the caller", "被调用方取消"},
		"ending.timeout":        {"did not come in time", "超时"},
		"ending.unreachable":    {"never came", "未能连接"},
		"ending.unreadable":     {"could not be read", "无法读取"},
		"ending.not_sent":       {"was not asked for", "未发出请求"},

		"empty.not_configured":      {"No reviewer or tee is set up", "尚未配置审查模型或 tee"},
		"empty_more.not_configured": {"Put a tee in front of your agent's model API, or add auto_review to the settings.", "请在智能体的模型 API 前运行 tee，或在设置中添加 auto_review。"},
		"empty.not_used":            {"This execution does not use a reviewer", "此执行未使用审查模型"},
		"empty_more.not_used":       {"A tee is running, and no review that is still kept belongs to these calls.", "tee 正在运行，但现存记录中没有属于这些调用的审查。"},
		"empty.tee_lost":            {"The tee has lost contact", "tee 已失去联系"},
		"empty_more.tee_lost":       {"Reviews may be happening that are not recorded.", "可能有审查正在进行，但未被记录。"},
		"empty.nothing_yet":         {"Nothing recorded yet", "尚无记录"},
		"empty_more.nothing_yet":    {"Reviews appear here as they end. Unless they are kept, a restart clears them.", "审查结束后会显示在这里。若未设置保留，重启后即清空。"},
	}
})
