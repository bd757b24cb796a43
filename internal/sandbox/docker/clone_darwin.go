package docker

import "golang.org/x/sys/unix"

// clone has APFS share a directory's blocks with a copy. An engine's virtual machine can lay no overlay over the host's files.
func clone(source, target string) (cloned bool, _ error) {
	return true, unix.Clonefile(source, target, unix.CLONE_NOFOLLOW)
}
