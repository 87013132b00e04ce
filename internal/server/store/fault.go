package store

// A Fault lets a test fail the database. It is called before each statement and
// again, with ran set, once that has succeeded. Its error becomes the
// statement's, so the second call makes one that took effect report failure.
type Fault func(statement string, ran bool) error

// Pipelined is the statement that a [Fault] sees for writes that are sent together.
const Pipelined = "pipelined writes"

func (f Fault) at(statement string, ran bool) error {
	if f == nil {
		return nil
	}
	return f(statement, ran)
}
