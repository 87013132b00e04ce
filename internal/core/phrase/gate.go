package phrase

// gateSentences explain verdicts and warn approvers.
var gateSentences = catalog{
	"why.below":            {"The risk is {1}, and {2} asks from {3}.", "风险为{1:risk}，而{2:environment}环境从{3:risk}风险起才需要审批。"},
	"why.risk":             {"The risk is {1} in {2}.", "在{2:environment}环境中风险为{1:risk}。"},
	"why.rule_allow":       {"The rule {1} allows it.", "规则 {1} 允许此调用。"},
	"why.rule_ask":         {"The rule {1} asks for a person.", "规则 {1} 要求人工审批。"},
	"why.rule_deny":        {"The rule {1} denies it.", "规则 {1} 禁止此调用。"},
	"why.rule_says":        {"The rule {1} says: {2}", "规则 {1}：{2}"},
	"why.rule_failed":      {"The rule {1} could not be evaluated, so a person decides.", "规则 {1} 无法求值，因此交由人工决定。"},
	"why.requested":        {"The agent asked for a person's decision.", "智能体主动请求人工决定。"},
	"why.refused_before":   {"This would delete or replace {1}, which was refused earlier in this session (request {2}).", "此调用会删除或替换 {1}，而本次会话中这已被拒绝过（请求 {2}）。"},
	"note.more_lost":       {"This was approved, but not run: it would now also lose {1}. Please decide again.", "此调用已获批准但未执行：现在它还会导致 {1} 丢失。请重新决定。"},
	"note.effects_changed": {"This was approved, but not run: what it would do has changed since ({1}). Please decide again.", "此调用已获批准但未执行：它的实际影响已有变化（{1}）。请重新决定。"},
	"why.raised":           {"A like call failed a short while ago, so the risk is raised to {1}.", "同类调用刚刚失败，风险因此升为{1:risk}。"},
	"why.paused":           {"{1} has paused this agent's work.", "{1} 已暂停该智能体的工作。"},
	"why.grant":            {"{1} approved calls like this one.", "{1} 已批准此类调用。"},
	"why.trust":            {"The last {1} calls like this one were approved and succeeded.", "最近 {1} 次同类调用均获批准且执行成功。"},
	"why.sampling":         {"The rule {1} asks about a sample, and this call is not in it.", "规则 {1} 仅抽样审批，此调用未被抽中。"},
	"why.observed":         {"OBSERVE ONLY: the verdict was {1}, and it was not enforced.", "仅观察模式：判定为“{1:state}”，但未执行该判定。"},
	"why.offline":          {"It ran while the gate could not be reached.", "此调用在网关不可达期间执行。"},
	"why.reopened":         {"A person reopened request {1}.", "请求 {1} 已被重新打开。"},

	"note.may_have_run":   {"This may already have run: request {1} was claimed and never reported a result.", "此调用可能已经执行过：请求 {1} 已被领取，但从未报告结果。"},
	"note.allowed_before": {"This call was allowed earlier and has reported no success. An agent may have started it then.", "此调用此前曾被放行，但未报告成功。智能体当时可能已经开始执行。"},
	"note.overridden":     {"{1} overrode this same call by editing request {2}.", "{1} 曾通过修改请求 {2} 改写过同一调用。"},
	"note.unreachable":    {"This needs {1} different people, and only {2} can approve it. Add an approver with `fermata principal add NAME`, or, if you work alone, run `fermata init --solo` (it applies to new requests).", "此请求需要 {1} 位不同的审批人，但只有 {2} 位可以批准。请用 `fermata principal add NAME` 添加审批人；若只有你一人，请运行 `fermata init --solo`（对新请求生效）。"},
	"note.nobody":         {"Nobody can approve this. Add one of the approvers that the policy names, with `fermata principal add NAME`.", "目前无人可以批准此请求。请用 `fermata principal add NAME` 添加策略中指定的审批人。"},
	"note.seats":          {"No set of different people can fill all of these seats: {1}. Add someone to one of them.", "现有人员无法分别填满这些席位：{1}。请为其中之一添加人员。"},
	"note.on_call":        {"The schedule {1} gave nobody who can approve, so its fallback approvers were asked.", "值班表 {1} 未给出可审批的人员，已改为询问后备审批人。"},
	"note.returned":       {"This was approved, but the policy has since become stricter.", "此请求曾获批准，但此后策略变得更严格。"},

	"check.at":           {"{1}: {2}", "{1}：{2}"},
	"check.nobody":       {"The policy names {1}, which is nobody with access. Add them with `fermata principal add`, or change the policy.", "策略中的 {1} 不对应任何有权限的人员。请用 `fermata principal add` 添加，或修改策略。"},
	"check.stand_in":     {"{1} names {2}. {3} has left, so {4} stands in until you change that.", "{1} 指定了 {2}。{3} 已离职，在修改之前由 {4} 代为审批。"},
	"check.small_team":   {"{1} needs {3} different people, and only {4} can approve for the team {2}. Add someone with `fermata principal update NAME --team TEAM`.", "{1} 需要 {3} 位不同的审批人，但团队 {2} 只有 {4} 位可以批准。请用 `fermata principal update NAME --team TEAM` 添加。"},
	"check.observe_only": {"OBSERVE ONLY: risky calls are recorded and then allowed. Remove `observe_only` from the settings to hold them.", "仅观察模式：高风险调用只记录、不拦截。从设置中删除 `observe_only` 即可恢复拦截。"},
}
