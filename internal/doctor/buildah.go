package doctor

import (
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/image/build"
	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/tree"
)

// checkBuildah builds a small image, which has a file of another user's.
func (d Doctor) checkBuildah(ctx context.Context) Check {
	builder := build.Builder{Manager: d.Manager, Level: d.Levels[0], Limits: sandbox.Limits{Timeout: 2 * time.Minute}}
	check := Check{Name: "buildah"}
	version, err := tryBuilding(ctx, builder)
	if err == nil {
		check.OK, check.Detail = true, "buildah "+version+"; builds work at "+string(builder.Level)+" level"
		return check
	}
	check.Detail, check.Remedy, _ = strings.Cut(err.Error(), "; ")
	_, noIDMapper := exec.LookPath("newuidmap")
	if !build.HasBuildah(d.Manager) || noIDMapper != nil && os.Geteuid() != 0 && builder.Level == sandbox.Container {
		check = withInstall(check, systemPackages("buildah uidmap", "buildah"))
		check.Remedy = strings.Replace(check.Remedy, "--install", "--install --with buildah", 1)
	}
	return check
}

func tryBuilding(ctx context.Context, builder build.Builder) (version string, _ error) {
	files, err := tree.Tree{}.With(tree.Edits{"Dockerfile": tree.NewFile(tree.Regular, []byte("FROM scratch\nCOPY --chown=65534 Dockerfile /\n"))})
	if err != nil {
		return "", err
	}
	built, err := builder.Build(ctx, files, config.ImageBuild{Dockerfile: "Dockerfile"}, nil, io.Discard)
	if err != nil {
		return "", err
	}
	defer built.Close()
	return built.Version, nil
}
