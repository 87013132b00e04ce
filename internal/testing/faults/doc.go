// Package faults has only tests. They kill the server, fail its database, fill
// its disk and crowd its door, and then check that nothing acknowledged was
// lost and that no call could have run twice. See docs/faults.md.
package faults
