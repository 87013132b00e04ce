// Fermata holds an AI agent's risky tool call until a person lets it go.
//
// Run "fermata help" for the commands.
package main

import (
	"os"

	"github.com/fermata-gate/fermata/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:]))
}
