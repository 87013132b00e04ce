package phrase

// reviewSentences announce reviews of staged edits.
var reviewSentences = catalog{
	"review.asks":    {"{1} asks for a review: {2}", "{1} 请求审阅：{2}"},
	"review.size":    {"Changes: {1} · Files: {2}", "{1} 处改动 · {2} 个文件"},
	"review.how":     {"Decide in the console, or with `fermata review {1}`.", "请在控制台中审阅，或运行 `fermata review {1}`。"},
	"review.is_done": {"The review is decided: {1}", "审阅已完成：{1}"},
	"review.is_late": {"The review ran out of time: {1}", "审阅已超时：{1}"},
	"review.is_gone": {"The review was discarded: {1}", "审阅已撤销：{1}"},
	"review.tally":   {"{1} accepted, {2} rejected", "已接受 {1} 处，已拒绝 {2} 处"},
}
