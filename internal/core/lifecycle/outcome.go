package lifecycle

import "github.com/fermata-gate/fermata/approval"

// AppendsResult reports whether a result can be stored beside the request, which
// then stays as it is. That is so for the bare outcome of an allowed call, unless
// later calls depend on it: those with the same key, or those that trust lets through.
func (r *Request) AppendsResult(report approval.Report) bool {
	return r.State == approval.Allowed && r.IdempotencyKey == "" && r.LiftedBy == "" && !r.OnlyReads() &&
		report.Output == nil && !report.Withheld
}
