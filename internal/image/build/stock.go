package build

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/tree"
)

// stock gives the sandbox the context, and the Dockerfile that the tool reads.
func (w *workshop) stock(ctx context.Context, home tree.Edits, env []string) (err error) {
	settings, env := toolSettings(home, env, len(w.env) > 0)
	if w.copy, err = rewritten(w.plan, env, w.tool.dialect()); err != nil {
		return w.plan.named(err)
	}
	maps.Copy(settings, w.copy.scripts)
	own := tree.Edits{"Dockerfile": tree.NewFile(tree.Regular, w.copy.text.Bytes()), path.Base(ignoreFile): tree.NewFile(tree.Regular, []byte("# applied already\n"))}
	for dir, edits := range map[string]tree.Edits{contextDir: w.plan.context, inlineDir: w.copy.inline, sharedDir: settings, sandbox.WorkDir: own} {
		if err := w.box.PutIn(dir, edits); err != nil {
			return err
		}
	}
	// buildah writes no layer whose file is there, and the host has the base's.
	const script = `mkdir -p "$1" "$2" "$3/blobs/sha256"; chmod 755 "$1" "$2" "$4"; cd "$3/blobs/sha256"; shift 4; for layer; do : >"$layer"; done`
	args := []string{"sh", "-ec", script, "sh", contextDir, inlineDir, outDir, sharedDir}
	if base := w.plan.bases.under(w.plan.last); base != nil {
		for _, id := range base.settings.RootFS.DiffIDs {
			args = append(args, id.Hex)
		}
	}
	if err := w.run(sandbox.Command{Args: args}); err != nil {
		return err
	}
	for _, d := range w.copy.downloads {
		if err := w.fetch(ctx, d); err != nil {
			return err
		}
	}
	return nil
}

// fetch does an ADD with a checksum, under the sandbox's policy. An old buildah cannot check one.
func (w *workshop) fetch(ctx context.Context, d download) error {
	failure := func(format string, args ...any) error {
		return sandbox.Failed(w.plan.describe(d.in), fmt.Sprintf(format, args...))
	}
	ctx, cancel := context.WithTimeout(ctx, w.box.Spec().Limits.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.url, nil)
	if err != nil {
		return w.plan.named(fault.Input("line %d: %w", d.in.Line, secret.WithoutURL(err)))
	}
	response, err := (&http.Client{Transport: w.gate, CheckRedirect: secret.DropLoginOnRedirect}).Do(request)
	if refused := w.refusals.String(); err != nil && refused != "" {
		return failure("%s", refused)
	} else if err != nil {
		return fmt.Errorf("`%s` could not download: %w", w.plan.describe(d.in), secret.WithoutURL(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return failure("the server answered with status %d", response.StatusCode)
	}
	if response.Request.Header.Get("Authorization") != "" { // the answer could quote it
		return failure("caulk adds a registry's login to no ADD; fetch the file in a RUN")
	}
	sum, file := sha256.New(), path.Join(inlineDir, d.file)
	if err := w.run(sandbox.Command{Args: []string{"sh", "-ec", `mkdir -p "${1%/*}"; cat >"$1"`, "sh", file}, Stdin: io.TeeReader(response.Body, sum)}); err != nil {
		return err
	}
	if got := fmt.Sprintf("sha256:%x", sum.Sum(nil)); got != d.checksum {
		return failure("the download has the checksum %s, not %s", got, d.checksum)
	}
	return nil
}
