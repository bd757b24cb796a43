package driver

import (
	"errors"
	"io/fs"
	"os"
	"strings"
)

// Nobody is the Owner for the root of a user namespace, which has few ids.
const Nobody = 65534

// IsRoot reports whether caulk runs as root.
func IsRoot() bool { return os.Geteuid() == 0 }

// Owner returns the host user and group that a sandbox acts as. Root's
// sandboxes get an id that owns nothing else.
func Owner() (uid, gid int) {
	if !IsRoot() {
		return os.Geteuid(), os.Getegid()
	}
	const unused = 1_900_000_000
	if idMap, _ := os.ReadFile("/proc/self/uid_map"); !strings.Contains(string(idMap), "4294967295") {
		return Nobody, Nobody
	}
	return unused, unused
}

// MkdirOwned creates a directory, in an existing one, that a sandbox can write.
func MkdirOwned(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return Own(dir)
}

// Own gives a file to the Owner.
func Own(name string) error {
	if !IsRoot() {
		return nil
	}
	uid, gid := Owner()
	return os.Lchown(name, uid, gid)
}
