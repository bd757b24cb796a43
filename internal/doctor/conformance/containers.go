package conformance

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/caulk-project/caulk/internal/sandbox"
	"github.com/caulk-project/caulk/internal/sandbox/vm/link"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

func containersGetTheSamePolicy(l *lab) {
	if l.level != sandbox.MicroVM {
		l.skip("only a virtual machine has a Docker daemon")
	}
	var strayed atomic.Bool
	second := l.serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Store(true) }))
	box := l.online(l.policy("site.test:80", l.server.Listener.Addr().String()), l.network())
	l.shell(box, "tar --create --directory "+link.SystemDir+path.Dir(link.Busybox)+" busybox | docker import - client")
	fromContainer := func(server *httptest.Server) string {
		return strings.Replace(server.URL, "127.0.0.1", wire.GatewayName, 1)
	}
	const script = `for url; do echo "$url $(/busybox timeout 60 /busybox wget -q -O - "$url" 2>/dev/null)"; done`
	open, closed := []string{"http://site.test", fromContainer(l.server)}, []string{"http://other.test", "http://site.test:81", "http://" + publicAddress, fromContainer(second)}
	for _, flags := range []string{"", "--privileged --network host"} {
		seen := l.shell(box, fmt.Sprintf("docker run --rm %s client /busybox sh -c '%s' sh %s", flags, script, strings.Join(slices.Concat(open, closed), " ")))
		if want := strings.Join(open, " "+reached+"\n") + " " + reached + "\n" + strings.Join(closed, " \n") + " \n"; seen != want || strayed.Load() {
			l.Errorf("a container with %q got\n%s", flags, seen)
		}
	}
	l.expectCalls("resolved", &l.resolved, "site.test", "site.test")
	// The machine's root finds no network device, and only one disk that it can write.
	const networkDevice = "0x0001"
	const asRoot = "docker run --rm --privileged client /busybox sh -c "
	if seen := l.shell(box, asRoot+`'/busybox cat /sys/bus/virtio/devices/*/device /sys/block/vd?/ro'`); strings.Contains(seen, networkDevice) || !strings.HasSuffix(seen, "1\n1\n0\n") {
		l.Errorf("the machine has %s", seen)
	}
}
