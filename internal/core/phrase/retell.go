package phrase

import (
	"maps"
	"slices"
	"strings"
)

// Retell puts one of the gate's English sentences into the locale. It is for
// text that has no key: a stored reason, or the detail of a refusal. Text that
// it does not know comes back as it is.
func (l Locale) Retell(text string) string {
	if l != Chinese {
		return text
	}
	// Of several sentences that fit, the one with the most words of its own is meant.
	retold, most := text, len("{1}: {2}")
	for _, s := range slices.Concat(unkeyed(), slices.Collect(maps.Values(gateSentences)), slices.Collect(maps.Values(modelSentences))) {
		if args, ok := match(s.en, text); ok && len(s.en) > most {
			retold, most = l.fill(s, args), len(s.en)
		}
	}
	return retold
}

// match returns the arguments with which template gives text.
func match(template, text string) (args []string, ok bool) {
	literal, rest, _ := strings.Cut(template, "{")
	if text, ok = strings.CutPrefix(text, literal); !ok {
		return nil, false
	}
	args = make([]string, 9)
	for more := rest != ""; more; {
		arg := &args[rest[0]-'1']
		_, rest, _ = strings.Cut(rest, "}")
		if literal, rest, more = strings.Cut(rest, "{"); more {
			*arg, text, ok = strings.Cut(text, literal)
		} else {
			*arg, ok = strings.CutSuffix(text, literal)
			text = ""
		}
		if !ok {
			return nil, false
		}
	}
	return args, text == ""
}

// unkeyed lists the reasons and refusals that a person can meet in the console. A
// test checks that the code still says each in these words.
func unkeyed() []sentence {
	return []sentence{
		{"Nobody decided in time.", "无人在时限内作出决定。"},
		{"Nobody decided before the agent's own deadline.", "无人在智能体自定的时限前作出决定。"},
		{"Nobody objected in time, and the policy then approves.", "时限内无人反对，按策略自动批准。"},
		{"It was approved, but not claimed in time.", "已批准，但智能体未及时领取。"},
		{"The agent claimed this call and reported no result. It may or may not have run.", "智能体领取了此调用却未报告结果，无法确定是否已执行。"},
		{"The result came after the claim's lease had ended.", "结果在领取的租期结束后才送达。"},
		{"Cancelled, because its agent was revoked.", "因其智能体已被停用而撤回。"},
		{"Cancelled by {1}.", "已由 {1:who} 撤回。"},

		{"request {1} has expired. {2} To put it back: fermata reopen {3}", "请求 {1} 已过期。{2:text}如需重新审批：fermata reopen {3}"},
		{"request {1} has had {2} revisions, which is the limit", "请求 {1} 已有 {2} 个版本，达到上限"},
		{"request {1} is {2}; only a timed_out, rejected or unknown one can be reopened", "请求 {1} 的状态为“{2:state}”；只有已超时、已拒绝或结果未知的请求才能重新审批"},
		{"request {1} is already with {2}", "请求 {1} 已在 {2} 手中"},
		{"request {1} is assigned to {2}, not to {3}", "请求 {1} 由 {2:who} 审批，而不是 {3}"},
		{"request {1} is assigned to {2}, not to {3}; otherwise only its agent, that agent's owner or an admin may cancel it", "请求 {1} 由 {2:who} 审批，而不是 {3}；此外只有其智能体、智能体的负责人或管理员可以撤回"},
		{"request {1} is at revision {2}; look at it again and name that revision", "请求 {1} 现为第 {2} 版，请重新查看后再决定"},
		{"request {1} is at revision {2} ({3} edited it); look at it again and name that revision", "请求 {1} 现为第 {2} 版（由 {3} 修改），请重新查看后再决定"},
		{"request {1} is now at revision {2}", "请求 {1} 现为第 {2} 版"},
		{"request {1} is critical, or was edited or restored; decide it on its own", "请求 {1} 风险为严重，或曾被修改或恢复，请单独处理"},
		{"request {1} was {2} by the policy", "请求 {1} {2:state}（由策略决定）"},
		{"request {1} was already {2}", "请求 {1} {2:state}"},
		{"request {1} was already {2} by {3}", "请求 {1} {2:state}（由 {3} 决定）"},
		{"request {1} was already {2} by the model {3}", "请求 {1} {2:state}（由模型 {3} 决定）"},
		{"request {1} was already {2} by the model {3}; an assignee can still reject it", "请求 {1} {2:state}（由模型 {3} 决定）；审批人仍可拒绝"},
		{"request {1} was already {2} by the model {3}; to put it to people: fermata reopen {4}", "请求 {1} {2:state}（由模型 {3} 决定）；如需人工审批：fermata reopen {4}"},
		{"request {1} was already claimed, and is {2}", "请求 {1} 已被领取，状态为“{2:state}”"},
		{"request {1} was handed to {2}, who can approve it once but not for later calls", "请求 {1} 是转交给 {2} 的，只能批准这一次，不能授权之后的调用"},
		{"the time to decide request {1} is over, and the policy then approved it", "请求 {1} 的审批时限已过，已按策略自动批准"},
		{"your time to decide request {1} is over; it has escalated to {2}", "你审批请求 {1} 的时限已过，已升级给 {2:who}"},
		{"{1} owns the agent and may not decide its requests", "{1} 是该智能体的负责人，不能审批其请求"},
		{"{1} has voted on request {2}, and has no part left to hand over", "{1} 已对请求 {2} 表态，无法再转交"},
		{"{1} has already voted on request {2}, and counts only once; hand it to someone else", "{1} 已对请求 {2} 表态，且只计一次；请转交给其他人"},
		{"{1} has a vote of their own on request {2}, and counts only once, so too few would be left to approve it; hand it to someone else", "{1} 本就是请求 {2} 的审批人，且只计一次，转交后人数将不足；请转交给其他人"},
		{"{1} is not one person who can approve", "{1} 不是可以审批的人员"},
		{"this call can only be approved once: no grant covers one that is critical, needs several people, is past a budget, was refused before or is held by a pause", "此调用只能单次批准：风险为严重、需多人批准、超出额度、曾被拒绝或因暂停而被拦下的调用不能授权"},
		{"the parameters of request {1} have been pruned or erased; the agent must propose the call again", "请求 {1} 的参数已被清除，智能体需要重新提出调用"},
		{"the agent does not accept edits to request {1}; approve or reject it as it is", "智能体不接受对请求 {1} 的修改，请按原样批准或拒绝"},
		{"the policy denies the edited call. {1}", "策略禁止修改后的调用。{1:text}"},
		{"reason must be at most {1} bytes", "理由最多 {1} 字节"},
		{"parameters must be a JSON object", "参数必须是 JSON 对象"},
		{"parameters: {1}", "参数：{1:text}"},
		{"{1} was changed or moved but still holds {2}: leave it as it was, or write it out in full", "{1} 已被修改或移动，却仍含有 {2}：请保持原样，或完整写出"},
		{"{1} could let a masked secret be read or sent elsewhere; undo that change, or write the secret out in full", "{1} 可能导致已遮盖的机密被读取或发往别处；请撤销该改动，或完整写出机密"},
		{"this stays paused by {1}; a pause is lifted by whoever set it, an admin or, for one execution, the agent's owner", "仍被 {1} 暂停；只有设置者、管理员或（针对单个执行）智能体的负责人可以解除"},

		{"{1} is not a valid name: use 1 to 100 letters, digits and . _ - + @, starting with a letter or digit", "{1} 不是有效的名称：请使用 1 至 100 个字母、数字或 . _ - + @，并以字母或数字开头"},
		{"{1} is not an e-mail address", "{1} 不是电子邮箱地址"},
		{"{1} is already in use; if its token is lost, rotate it", "{1} 已被使用；若其令牌丢失，请更换令牌"},
		{"{1} is the only admin; add another first", "{1} 是唯一的管理员，请先添加另一位"},
		{"{1} is not a person with access, and only those can sign in", "{1} 不是有权限的人员，无法登录"},
		{"{1} has no access here; ask an admin", "{1} 没有访问权限，请联系管理员"},
		{"successor must be another approver or admin who has access", "接替者必须是另一位有权限的审批人或管理员"},
		{"only an admin may do this, and {1} is an {2}", "只有管理员可以这样做，而 {1} 是{2:role}"},
		{"there is no request {1}", "请求 {1} 不存在"},
		{"there is no review {1}", "审阅 {1} 不存在"},

		{"{1} has already {2} item {3}", "第 {3} 处改动{2:item}（由 {1} 决定）"},
		{"{1} is not among the reviewers of {2}: {3}", "{1} 不是 {2} 的审阅人：{3}"},
		{"review {1} is already {2}", "审阅 {1} {2:review}"},
		{"review {1} was discarded", "审阅 {1} 已被丢弃"},
		{"the time to decide review {1} ended at {2}", "审阅 {1} 的时限已于 {2} 结束"},
		{"item {1} has no conflict", "第 {1} 处改动没有冲突"},
		{"line {1} was changed meanwhile", "第 {1} 行在此期间已被修改"},
		{"lines {1} to {2} were changed meanwhile", "第 {1} 至 {2} 行在此期间已被修改"},
		{"the file was changed meanwhile", "文件在此期间已被修改"},
		{"the file was changed just now", "文件刚刚被修改"},
		{"the file was deleted meanwhile", "文件在此期间已被删除"},
		{"another file was made there meanwhile", "该位置在此期间已有另一个文件"},
		{"the file is read-only", "文件为只读"},
		{"the file is setuid or setgid", "文件设置了 setuid 或 setgid"},
		{"it is among Fermata's own files", "这是 Fermata 自身的文件"},
		{"a folder or a special file is in the way", "该位置被文件夹或特殊文件占用"},
		{"{1} is a link or a file, where a folder should be", "{1} 应为文件夹，却是链接或文件"},
		{"ignored by .gitignore", "被 .gitignore 忽略"},
		{"a repository's own data", "版本库自身的数据"},
		{"Fermata's own files", "Fermata 自身的文件"},
		{"not a file, a folder or a link", "不是文件、文件夹或链接"},
		{"an empty folder", "空文件夹"},
		{"commits, branches and stashes stay in the working copy", "提交、分支和储藏留在工作副本中"},
		{"changed, and left out on request", "有改动，但按要求未包含"},
		{"and {1} more", "另有 {1} 项"},
	}
}
