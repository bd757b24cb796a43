package kit

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/sandbox/vm/link"
)

// forDisks are the modules of the initramfs.
const forDisks = "disks"

// wanted names modules by purpose. One that a kernel does not have is taken to be built in.
var wanted = map[string]string{
	forDisks:       "virtio_pci virtio_mmio virtio_blk crc32c_generic ext4",
	link.ForFiles:  "fuse overlay",
	link.ForSerial: "virtio_console",
	link.ForVsock:  "vmw_vsock_virtio_transport",
	link.ForDocker: "bridge veth iptable_nat iptable_filter xt_nat xt_tcpudp",
}

// moduleIndex finds a kernel's modules. A package has no modules.dep before it is installed, so each module is asked what it needs.
type moduleIndex struct {
	paths map[string]string
	// trim is for a kernel that is known to take modules without signatures.
	trim bool
}

type module struct {
	// file sorts in the order of loading.
	file    string
	content []byte
}

func moduleName(written string) string { return strings.ReplaceAll(written, "-", "_") }

func indexModules(dir string, trim bool) (moduleIndex, error) {
	index := moduleIndex{map[string]string{}, trim}
	if dir == "" {
		return index, nil
	}
	err := filepath.WalkDir(dir+"/", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if name, _, isModule := strings.Cut(entry.Name(), ".ko"); isModule {
				index.paths[moduleName(name)] = path
			}
		}
		return err
	})
	return index, err
}

// inOrder returns the modules for a purpose, each after those that it needs, without those that are loaded by then.
func (x moduleIndex) inOrder(purpose string) (modules []module, err error) {
	seen := map[string]bool{}
	var visit func(names []string)
	visit = func(names []string) {
		for _, name := range names {
			if name = moduleName(name); seen[name] || x.paths[name] == "" || err != nil {
				continue
			}
			seen[name] = true
			content, needs, readErr := x.read(name)
			if readErr != nil {
				err = fault.Input("the kernel module %s: %w; check microvm.modules", x.paths[name], readErr)
			}
			visit(needs)
			modules = append(modules, module{fmt.Sprintf("%02d-%s.ko", len(modules), name), content})
		}
	}
	if purpose != forDisks {
		visit(strings.Fields(wanted[forDisks]))
		modules = nil
	}
	visit(strings.Fields(wanted[purpose]))
	return modules, err
}

func (x moduleIndex) read(name string) (content []byte, needs []string, _ error) {
	file, err := os.Open(x.paths[name])
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	plain, err := decompress(file)
	if err != nil {
		return nil, nil, err
	}
	defer plain.Close()
	if content, err = io.ReadAll(io.LimitReader(plain, maxKernelBytes)); err != nil {
		return nil, nil, err
	}
	object, err := elf.NewFile(bytes.NewReader(content))
	if err != nil {
		return nil, nil, err
	}
	var facts []byte
	if section := object.Section(".modinfo"); section != nil {
		facts, err = section.Data()
	}
	for fact := range strings.SplitSeq(string(facts), "\x00") {
		if list, found := strings.CutPrefix(fact, "depends="); found {
			needs = strings.Split(list, ",")
		}
	}
	if x.trim {
		content = trimmed(content)
	}
	return content, needs, err
}

// trimmed hides a module's signature and its type information. Under emulation,
// checking them takes longer than all else in loading it, and apt has checked the package.
func trimmed(content []byte) []byte {
	content = bytes.TrimSuffix(content, []byte("~Module signature appended~\n"))
	return bytes.Replace(content, []byte("\x00.BTF\x00"), []byte("\x00.btf\x00"), 1)
}
