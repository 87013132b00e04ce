// Package orphan tells whether the coding agent that started this process has gone.
package orphan
