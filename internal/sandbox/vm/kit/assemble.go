package kit

import (
	"cmp"
	"context"
	"debug/elf"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/disk"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/sandbox/apt"
	"github.com/caulk-project/caulk/internal/sandbox/rootfs"
	"github.com/caulk-project/caulk/internal/sandbox/vm/link"
	"github.com/caulk-project/caulk/internal/sandbox/wire"
)

var (
	//go:embed init.sh
	initScript string
	//go:embed docker.sh
	dockerScript string
)

// packages are apt patterns, since Debian's and Ubuntu's releases split and name them differently.
func (r Recipe) packages() (patterns []string) {
	anyOf := func(names ...string) string { return "?or(?exact-name(" + strings.Join(names, "),?exact-name(") + "))" }
	if r.Kernel == "" {
		patterns = append(patterns, anyOf("linux-image-cloud-amd64", "linux-image-virtual"))
	}
	if r.Tools == "" {
		patterns = append(patterns, anyOf("docker.io", "docker-cli", "docker-buildx"), "iptables", "busybox-static")
	}
	return patterns
}

// system is a root disk's files in the making.
type system struct {
	*rootfs.Dir
	path string
}

func (r Recipe) assemble(ctx context.Context, dir string) error {
	scratch, err := filepath.Abs(filepath.Join(dir, "scratch"))
	if err := errors.Join(err, os.MkdirAll(scratch, 0o700)); err != nil {
		return err
	}
	packages, err := r.unpackPackages(ctx, scratch)
	if err != nil {
		return err
	}
	defer packages.Close()
	tools := packages
	if r.Tools != "" {
		if tools, err = unpackTools(r.Tools, filepath.Join(scratch, "tools")); err != nil {
			return fault.Input("microvm.tools: %w; name a tar archive of a system with Docker", err)
		}
		defer tools.Close()
	}
	if r.Kernel == "" {
		r.Kernel, r.Modules = packages.only("boot/vmlinuz-*"), packages.only("usr/lib/modules/*")
	}
	release, err := extractKernel(r.Kernel, filepath.Join(dir, kernelFile))
	if err != nil {
		return err
	}
	busybox, err := tools.staticBusybox()
	if err != nil {
		return err
	}
	modules, err := indexModules(r.Modules, r.Modules == packages.only("usr/lib/modules/*"))
	if err != nil {
		return err
	}
	if err := errors.Join(writeInitramfs(filepath.Join(dir, initramfsFile), busybox, modules), tools.complete(busybox, modules)); err != nil {
		return err
	}
	return errors.Join(diskOf(ctx, tools.path, filepath.Join(dir, rootFile)), disk.Write(filepath.Join(dir, releaseFile), []byte(release)), disk.RemoveAll(scratch))
}

func newSystem(dir string) (system, error) {
	root, err := rootfs.Create(dir, rootfs.Limits{Bytes: 8 << 30, Entries: 500_000})
	return system{root, dir}, err
}

func (r Recipe) unpackPackages(ctx context.Context, scratch string) (system, error) {
	var files []string
	s, err := newSystem(filepath.Join(scratch, "packages"))
	if err != nil {
		return s, err
	}
	if err = apt.MergeUsr(s.Dir); err == nil && len(r.packages()) > 0 {
		files, err = apt.Download(ctx, scratch, r.packages())
	}
	for _, file := range files {
		if err == nil {
			err = apt.Unpack(ctx, s.Dir, file)
		}
	}
	if err != nil {
		_ = s.Close()
	}
	return s, err
}

func unpackTools(archive, dir string) (system, error) {
	content, err := os.Open(archive)
	if err != nil {
		return system{}, err
	}
	defer content.Close()
	plain, err := decompress(content)
	if err != nil {
		return system{}, err
	}
	defer plain.Close()
	s, err := newSystem(dir)
	if err == nil {
		if err = s.AddLayer(plain); err != nil {
			_ = s.Close()
		}
	}
	return s, err
}

// only returns the last file that matches, or "".
func (s system) only(pattern string) string {
	names, _ := filepath.Glob(filepath.Join(s.path, pattern))
	if len(names) == 0 {
		return ""
	}
	return names[len(names)-1]
}

// program finds a program on the usual PATH, and returns its path, its content and its loader, if it needs one.
func (s system) program(name string) (at string, content []byte, loader string) {
	for _, dir := range []string{"/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"} {
		file, err := s.Open(dir + "/" + name)
		if err != nil {
			continue
		}
		defer file.Close()
		if binary, err := elf.NewFile(file); err == nil {
			if i := slices.IndexFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }); i >= 0 {
				written, _ := io.ReadAll(binary.Progs[i].Open())
				loader = strings.TrimRight(string(written), "\x00")
			}
		}
		content, _ = io.ReadAll(file)
		return dir + "/" + name, content, loader
	}
	return "", nil, ""
}

func (s system) staticBusybox() ([]byte, error) {
	for _, name := range []string{"busybox.static", "busybox"} {
		if at, content, loader := s.program(name); at != "" && loader == "" {
			return content, nil
		}
	}
	return nil, fault.Input("microvm.tools has no statically linked busybox; add the package busybox-static to it")
}

// complete adds what the first process and the daemon need, and drops what they do not.
func (s system) complete(busybox []byte, modules moduleIndex) error {
	client, err := s.dockerClient()
	if err != nil {
		return err
	}
	for _, dir := range []string{"/proc", "/sys", "/dev", "/run", "/tmp", "/etc/docker", "/cache", wire.WorkDir, wire.HomeDir, link.ProgramDir, link.SandboxDir, link.ScratchDir} {
		err = errors.Join(err, s.Mkdir(dir))
	}
	files := map[string]string{ //nolint:gosec // it has no password
		link.DockerScript: dockerScript, "/etc/passwd": "root:x:0:0::/:/bin/sh\n", "/etc/group": "root:x:0:\n",
		"/etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n", "/etc/resolv.conf": "nameserver " + wire.Gateway + "\n",
		"/etc/nsswitch.conf": "hosts: files\n", // the daemon leaves names to its proxy
	}
	for _, purpose := range []string{link.ForFiles, link.ForSerial, link.ForVsock, link.ForDocker} {
		loaded, loadErr := modules.inOrder(purpose)
		err = errors.Join(err, loadErr)
		for _, m := range loaded {
			files[path.Join(link.ModulesDir, purpose, m.file)] = string(m.content)
		}
	}
	for name, content := range files {
		err = errors.Join(err, s.WriteFile(name, strings.NewReader(content)))
	}
	if legacy, _, _ := s.program("iptables-legacy"); legacy != "" { // for the DNS of a container's own network
		err = errors.Join(err, s.Symlink("/usr/sbin/iptables", legacy))
	}
	for _, unused := range []string{"/boot", "/usr/lib/modules", "/usr/share/doc", "/usr/share/man", "/usr/share/locale"} {
		err = errors.Join(err, s.RemoveAll(unused))
	}
	return errors.Join(err,
		s.WriteProgram(link.Busybox, strings.NewReader(string(busybox))), s.WriteProgram(link.ToolsDir+"/docker", strings.NewReader(client)),
		s.Symlink("/var/run", "/run"), s.Symlink(link.DockerSocket, "/run/docker.sock"), s.Symlink(wire.GateBundle, link.SandboxDir+wire.GateBundle),
	)
}

// dockerClient returns a script that runs the client with the root disk's libraries, whatever root a sandbox has.
func (s system) dockerClient() (string, error) {
	client, _, loader := s.program("docker")
	if daemon, _, _ := s.program("dockerd"); client == "" || daemon == "" {
		return "", fault.Input("the virtual machine's tools lack docker or dockerd; set microvm.tools to an archive of a system with both")
	}
	command := link.SystemDir + client
	if loader != "" {
		loader, err := s.Resolve(loader)
		if err != nil {
			return "", err
		}
		command = fmt.Sprintf("%s --library-path %s %s", path.Join(link.SystemDir, loader), path.Join(link.SystemDir, path.Dir(loader)), command)
	}
	script := "#!/bin/sh\n"
	if plugins := cmp.Or(s.only("usr/libexec/docker/cli-plugins"), s.only("usr/local/libexec/docker/cli-plugins")); plugins != "" {
		script += fmt.Sprintf("[ -e \"$HOME/.docker/cli-plugins\" ] || { mkdir -p \"$HOME/.docker\" && ln -s %s \"$HOME/.docker/\"; }\n", link.SystemDir+strings.TrimPrefix(plugins, s.path))
	}
	return script + "exec " + command + " \"$@\"\n", nil
}
