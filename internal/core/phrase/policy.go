package phrase

// policySentences are about budgets, and about the parts of a policy that are only observed.
var policySentences = catalog{
	"why.budget_unchecked": {"The rule {1} allows this only within its budget, which was not checked.", "规则 {1} 仅在额度内允许此调用，而额度未经核对。"},
	"why.budget_calls":     {"The rule {1} has used up its budget (calls: {2} in {3}).", "规则 {1} 的额度（每 {3} {2} 次调用）已用完。"},
	"why.budget_sum":       {"This would take the rule {1} past its budget of {2} in {3}.", "此调用将超出规则 {1} 的额度（每 {3} 合计 {2}）。"},
	"why.budget_amount":    {"The budget of the rule {1} cannot count this call: {2} is missing, negative or not a number.", "规则 {1} 的额度无法计入此调用：{2} 缺失、为负数或不是数字。"},
	"why.budget_by":        {"The budget of the rule {1} cannot count this call: {2} is missing, or is not a short text or a number.", "规则 {1} 的额度无法计入此调用：{2} 缺失，或不是简短的文本或数字。"},

	"check.observe_agents":  {"OBSERVE ONLY for {1}: risky calls are recorded and then allowed. `fermata policy observed` lists them.", "仅观察 {1}：其高风险调用只记录、不拦截。可用 `fermata policy observed` 查看。"},
	"check.observe_rule":    {"The rule {1} is observed and not enforced. `fermata policy observed` lists what it would have done.", "规则 {1} 仅处于观察状态，并未生效。可用 `fermata policy observed` 查看它本会做出的判定。"},
	"check.allows_critical": {"The rule {1} can let a critical call run with nobody asked. If that is not meant, add && risk < \"critical\" to its `when`.", "规则 {1} 可能使严重风险的调用未经审批即执行。若非本意，请在其 `when` 中加上 && risk < \"critical\"。"},
	"check.raises_only":     {"The rule {1} makes calls critical, but an allow rule that also matches still lets them run. To hold them, give it `then: ask`.", "规则 {1} 将调用定为严重风险，但同时匹配的允许规则仍会放行。如需拦截，请为其加上 `then: ask`。"},
}
