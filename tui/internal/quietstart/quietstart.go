// Package quietstart keeps bubbletea from asking the terminal for its background
// colour while the program initialises. A terminal that never answers would hold
// up every command for five seconds, and warren has no use for the answer.
//
// The question is skipped on a dumb terminal, so TERM says so until Restore. Go
// initialises packages in the order of their import paths as soon as their imports
// are ready. This one imports only syscall, so it runs before os, which bubbletea needs.
package quietstart

import "syscall"

var term, wasSet = syscall.Getenv("TERM")

func init() { _ = syscall.Setenv("TERM", "dumb") }

// Restore puts TERM back. Call it from the init of a package that imports bubbletea.
func Restore() {
	if wasSet {
		_ = syscall.Setenv("TERM", term)
	} else {
		_ = syscall.Unsetenv("TERM")
	}
}
