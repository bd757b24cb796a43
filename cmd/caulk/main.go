// Command caulk finds security holes in software, fixes them, and proves each fix.
package main

import (
	"os"

	"github.com/caulk-project/caulk/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
