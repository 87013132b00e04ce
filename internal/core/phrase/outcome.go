package phrase

import "sync"

// outcomeWords say what came of something that a person did in the console. They are never stored.
var outcomeWords = sync.OnceValue(func() catalog {
	return catalog{
		"done.approved":         {"You approved this call.", "你已批准此调用。"},
		"done.voted":            {"Your approval is counted: {1} of {2}.", "你的批准已计入：{1}/{2}。"},
		"done.rejected":         {"You rejected this call.", "你已拒绝此调用。"},
		"done.skipped":          {"You skipped this call.", "你已跳过此调用。"},
		"done.taken":            {"You had already approved this call, and the agent has picked it up. Its state: {3:state}.", "你此前已批准此调用，智能体也已领取。当前状态：{3:state}。"},
		"done.overtaken":        {"You had approved this call, but it will not run. Its state: {3:state}.", "你曾批准此调用，但它不会执行。当前状态：{3:state}。"},
		"done.ended_by":         {"That was decided by {1}.", "这是 {1} 的决定。"},
		"done.paused":           {"{1} has paused this agent's work, so the call does not run until that is resumed.", "{1} 已暂停该智能体的工作，恢复之前此调用不会执行。"},
		"done.grant_session":    {"For the rest of this session, like calls pass without asking.", "本次会话内，同类调用将无需审批直接放行。"},
		"done.grant_remember":   {"For {1} days, like calls pass without asking.", "{1} 天内，同类调用将无需审批直接放行。"},
		"done.no_grant":         {"No grant was made, so like calls still ask.", "未创建授权，同类调用仍需审批。"},
		"done.cancelled":        {"The request is withdrawn.", "请求已撤回。"},
		"done.handed_over":      {"Handed over to {1}.", "已转交给 {1}。"},
		"done.reopened":         {"The call has been put to people again. It waits for {1}.", "已重新发起审批，正在等待 {1}。"},
		"done.reopened_denied":  {"Nobody is being asked: the policy now denies this call.", "未发起审批：策略现已禁止此调用。"},
		"done.reopened_before":  {"Nobody is being asked: this was asked again before, as request {1}. Its state: {2:state}.", "未发起审批：此前已重新发起过，即请求 {1}。当前状态：{2:state}。"},
		"done.edited":           {"Saved as a new revision. Nobody has approved it yet.", "已保存为新版本，尚无人批准。"},
		"done.unchanged":        {"Nothing was changed.", "没有任何改动。"},
		"done.not_resumed":      {"It was not resumed.", "未能恢复。"},
		"done.still_paused":     {"It does not go on yet: {1} has paused it.", "尚未继续：{1} 已将其暂停。"},
		"done.all_still_paused": {"It does not go on yet: {1} has paused every agent.", "尚未继续：{1} 已暂停所有智能体。"},
		"done.others_paused":    {"Executions that were paused one by one stay paused: {1}.", "另有 {1} 个单独暂停的执行仍处于暂停状态。"},

		"batch.approved":  {"You approved {1}.", "已批准 {1} 个。"},
		"batch.voted":     {"Your approval is counted for {1}. More people must approve.", "你的批准已计入 {1} 个请求，仍需他人批准。"},
		"batch.rejected":  {"You rejected {1}.", "已拒绝 {1} 个。"},
		"batch.skipped":   {"You skipped {1}.", "已跳过 {1} 个。"},
		"batch.taken":     {"{1} had been approved and picked up already.", "{1} 个此前已获批准并被领取。"},
		"batch.overtaken": {"{1} that you had approved will not run.", "你曾批准的 {1} 个不会执行。"},
		"batch.granted":   {"For {1} of them, like calls now pass without asking, for up to 30 days.", "其中 {1} 个的同类调用将直接放行，最长 30 天。"},
		"batch.paused":    {"A pause keeps {1} of them from running.", "其中 {1} 个因暂停而暂不执行。"},
		"batch.partly":    {"Only {1} of {2} could be decided.", "{2} 个中只有 {1} 个处理成功。"},

		"error.unanswered":      {"The gate did not answer, so this may not have been done.", "网关没有响应，此操作可能未完成。"},
		"error.unanswered_more": {"What you typed is still here. Try again once the gate is back.", "你输入的内容仍在，请在网关恢复后重试。"},

		"people.groups_end_grants": {"Taking {1} out of a group ends the grants that they gave: {2}.", "将 {1} 移出任何一个组，都会撤销其给出的 {2} 项授权。"},
		"people.change_sure":       {"This change to {1} ends grants: {2}. The calls that they cover will ask again. Go on?", "对 {1} 的这项修改会撤销 {2} 项授权，相关调用将重新需要审批。是否继续？"},
		"people.ends_grants":       {"That also ends the grants that they gave: {1}.", "其给出的 {1} 项授权也会随之撤销。"},
		"people.saved_ended":       {"Saved. Grants that have ended: {1}.", "已保存，并撤销了 {1} 项授权。"},
		"people.shown_once":        {"This was shown once, and cannot be shown again. If it is lost, make a new one.", "此内容只显示一次，无法再次查看。如已丢失，请重新生成。"},
	}
})
