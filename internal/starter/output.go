package starter

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/starter/source"
	"github.com/caulk-project/caulk/internal/tree"
)

// Action says what happened to a file.
type Action string

// The actions.
const (
	Created Action = "created"
	Updated Action = "updated"
	Kept    Action = "kept"
)

// File is a file that the project now has.
type File struct {
	Path   string `json:"path"`
	Action Action `json:"action"`
}

const maxReplacedBytes = 1 << 20

// output gathers what is to be written, so that a refusal leaves nothing
// behind. It looks at the directory itself, where git-ignored files are too.
type output struct {
	root  *os.Root
	force bool
	edits tree.Edits
	files []File
}

func openOutput(dir string, force bool) (*output, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fault.Input("%w", err)
	}
	return &output{root: root, force: force, edits: tree.Edits{}}, nil
}

// read returns nil if there is no such file.
func (o *output) read(name string) ([]byte, error) {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if info, err := o.root.Lstat(dir); err == nil && !info.IsDir() {
			return nil, fault.Input("%s is in the way of %s; move it, or make it a directory", dir, name)
		}
	}
	info, err := o.root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil && (!info.Mode().IsRegular() || info.Size() > maxReplacedBytes) {
		return nil, fault.Input("%s is a link, a directory or too large; move it away", name)
	}
	file, err := o.root.Open(name)
	if err != nil {
		return nil, fault.Input("%w", err)
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxReplacedBytes))
}

// saved is a file as it is on disk.
type saved struct {
	name string
	data []byte
}

// settings returns the project's caulk.yaml, however it is spelt, or the zero value.
func (o *output) settings() (saved, error) {
	entries, err := fs.ReadDir(o.root.FS(), ".")
	if err != nil {
		return saved{}, fault.Input("%w", err)
	}
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return !config.IsSettingsFile(entry.Name()) })
	if len(entries) == 0 {
		return saved{}, nil
	}
	if len(entries) > 1 {
		return saved{}, fault.Input("both %s and %s exist; keep one", entries[0].Name(), entries[1].Name())
	}
	data, err := o.read(entries[0].Name())
	return saved{entries[0].Name(), data}, err
}

func (o *output) add(name, content string, mayReplace bool) error {
	old, err := o.read(name)
	action := Created
	switch {
	case err != nil:
		return err
	case old == nil:
	case string(old) == content:
		action = Kept
	case mayReplace:
		action = Updated
	default:
		return fault.Input("%s exists; replace it with --force, or rename it to keep both", name)
	}
	if o.files = append(o.files, File{name, action}); action != Kept {
		o.edits[name] = tree.NewFile(tree.Regular, []byte(content))
	}
	return nil
}

func (o *output) addHarness(harness source.Harness) error {
	for _, name := range slices.Sorted(maps.Keys(harness.Support)) {
		old, err := o.read(name)
		content := harness.Support[name]
		onlyGrows := len(old) <= len(content) && content[:len(old)] == string(old)
		if err == nil {
			err = o.add(name, content, o.force || onlyGrows)
		}
		if err != nil {
			return err
		}
	}
	return o.add(harness.Path, harness.Code, o.force)
}

func (o *output) commit() error { return o.edits.WriteTo(o.root) }
