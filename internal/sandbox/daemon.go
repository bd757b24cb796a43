package sandbox

import (
	"context"
	"net/http"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/sandbox/driver"
	"github.com/caulk-project/caulk/internal/sandbox/vm/link"
)

// HasDocker reports whether the sandbox has a Docker daemon of its own, which starts when it is first used.
func (s *Sandbox) HasDocker() bool { return s.spec.Level == MicroVM }

// DockerLog is where such a sandbox has what its daemon said.
const DockerLog = link.DockerLog

// addDocker gives the daemon a proxy that the host answers itself, in every
// registry's name. So logins stay on the host, and the daemon needs no egress.
func (s *Sandbox) addDocker(root *driver.Root) (err error) {
	if !s.HasDocker() {
		return nil
	}
	var handler http.Handler = http.HandlerFunc(s.forwardForDaemon)
	if images := s.manager.Machines.Images; images != nil {
		handler = images(s.spec, handler)
	}
	s.env = append(s.env, "DOCKER_HOST=unix://"+link.DockerSocket)
	s.images, root.Files[link.ImagesAuthority], err = egress.StandInForAll(handler)
	return err
}

// forwardForDaemon takes what is no pull, such as an ADD of a URL, as a request of the sandbox's.
func (s *Sandbox) forwardForDaemon(w http.ResponseWriter, r *http.Request) {
	if s.online.Err() != nil {
		http.Error(w, "caulk: this sandbox has no network", http.StatusForbidden)
		return
	}
	online, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(s.online, cancel)()
	s.spec.Gate.Forward(w, r.WithContext(online))
}
