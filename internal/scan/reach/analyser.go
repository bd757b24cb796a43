package reach

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	govulncheck "golang.org/x/vuln/scan"

	"github.com/caulk-project/caulk/internal/advisory"
	"github.com/caulk-project/caulk/internal/disk"
)

// Command is the argument that makes the caulk binary run Main.
const Command = "__reach"

// Main runs inside a sandbox. It analyses the packages below the current
// directory against the records on stdin.
func Main(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) int {
	if err := runAnalyser(ctx, stdin, stdout, stderr); err != nil {
		fmt.Fprintln(stderr, err)
		return 1
	}
	return 0
}

func runAnalyser(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) error {
	var questions []advisory.Record
	if err := json.NewDecoder(stdin).Decode(&questions); err != nil {
		return err
	}
	database, err := os.MkdirTemp("", "advisories-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(database)
	for _, question := range questions {
		if err := disk.WriteJSON(filepath.Join(database, question.ID+".json"), question); err != nil {
			return err
		}
	}
	cmd := govulncheck.Command(ctx, "-db", "file://"+database, "-format", "json", "./...")
	cmd.Stdout, cmd.Stderr = stdout, stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	return cmd.Wait()
}
