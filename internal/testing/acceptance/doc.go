// Package acceptance holds the tests that run `fermata hook`, `init` and
// `doctor` as processes against a real gate, and those in which the real
// coding agents run them, driven by a scripted model.
package acceptance
