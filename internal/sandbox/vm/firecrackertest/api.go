package firecrackertest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/caulk-project/caulk/internal/sandbox/vm/link"
)

// The bodies, with the fields that the API describes for a machine of this kind.
type (
	machineConfiguration struct {
		CPUs      int   `json:"vcpu_count"`
		MemoryMiB int64 `json:"mem_size_mib"`
	}
	bootSource struct {
		Kernel    string `json:"kernel_image_path"`
		Initramfs string `json:"initrd_path"`
		Arguments string `json:"boot_args"`
	}
	drive struct {
		ID       string `json:"drive_id"`
		Path     string `json:"path_on_host"`
		Root     *bool  `json:"is_root_device"`
		ReadOnly *bool  `json:"is_read_only"`
	}
	vsock struct {
		CID  int    `json:"guest_cid"`
		Path string `json:"uds_path"`
	}
	action struct {
		Type string `json:"action_type"`
	}
)

type api struct {
	behaviour Behaviour
	machine   machineConfiguration
	source    bootSource
	drives    []drive
	vsock     net.Listener
	started   bool
}

// put refuses unknown fields, and any change once the machine runs.
func put[T any](a *api, apply func(T, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body T
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		err := decoder.Decode(&body)
		if a.started || r.ContentLength < 0 || r.Header.Get("Content-Type") != "application/json" {
			err = errors.New("the machine runs already, or the body is not JSON of a stated length")
		} else if err == nil {
			err = apply(body, r)
		}
		if err == nil {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		w.WriteHeader(http.StatusBadRequest)
		_ = json.NewEncoder(w).Encode(map[string]string{"fault_message": err.Error()})
	}
}

// inJail accepts only what would still be found once the directory is the root.
func inJail(name string) error {
	if info, err := os.Lstat(name); err != nil || !filepath.IsLocal(name) || !info.Mode().IsRegular() {
		return fmt.Errorf("there is no file %q in the jail", name)
	}
	return nil
}

func (a *api) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("PUT /machine-config", put(a, func(m machineConfiguration, _ *http.Request) error {
		if a.machine = m; m.CPUs < 1 || m.CPUs > 32 || m.CPUs > 1 && m.CPUs%2 != 0 || m.MemoryMiB < 1 {
			return errors.New("vcpu_count must be 1 or an even number up to 32, and mem_size_mib is required")
		}
		return nil
	}))
	mux.Handle("PUT /boot-source", put(a, func(s bootSource, _ *http.Request) error {
		if a.source = s; !strings.Contains(s.Arguments, link.VsockArgument) {
			return errors.New("this guest would wait for a serial port")
		}
		return errors.Join(inJail(s.Kernel), inJail(s.Initramfs))
	}))
	mux.Handle("PUT /drives/{id}", put(a, func(d drive, r *http.Request) error {
		if d.ID != r.PathValue("id") || d.Root == nil || d.ReadOnly == nil {
			return errors.New("drive_id must be the path's, and is_root_device and is_read_only are required")
		}
		if a.drives = append(a.drives, d); *d.ReadOnly == (len(a.drives) == 3) {
			return errors.New("a machine writes its third disk, and no other")
		}
		return inJail(d.Path)
	}))
	mux.Handle("PUT /vsock", put(a, func(v vsock, _ *http.Request) (err error) {
		if v.CID < 3 || !filepath.IsLocal(v.Path) {
			return errors.New("guest_cid must be at least 3, and uds_path in the jail")
		}
		a.vsock, err = net.Listen("unix", v.Path) //nolint:noctx // lives as long as the process
		return err
	}))
	mux.Handle("PUT /actions", put(a, a.act))
	return mux
}

func (a *api) act(requested action, _ *http.Request) error {
	switch {
	case requested.Type != "InstanceStart" || a.source.Kernel == "" || a.vsock == nil:
		return errors.New("the machine is not set up for that action")
	case a.behaviour == NoKVM:
		return errors.New("error creating KVM object")
	}
	a.started = true
	guest := make(chan io.ReadWriter, 1)
	go serveVsock(a.vsock, guest)
	go func() { guest <- a.boot() }()
	return nil
}
