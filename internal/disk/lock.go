package disk

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/gofrs/flock"
)

// ErrLocked means that a live process holds the lock.
var ErrLocked = errors.New("in use by another process")

const lockRetry = 20 * time.Millisecond

// A Lock is held until Release or the death of the process, so it also tells
// whether the owner of a directory is alive.
type Lock struct{ file *flock.Flock }

// TryLock takes the exclusive lock at path, or returns ErrLocked.
func TryLock(path string) (Lock, error) {
	file := flock.New(path)
	ok, err := file.TryLock()
	if err == nil && !ok {
		err = ErrLocked
	}
	return Lock{file}, err
}

// WaitLock waits for the exclusive lock at path.
func WaitLock(ctx context.Context, path string) (Lock, error) {
	file := flock.New(path)
	_, err := file.TryLockContext(ctx, lockRetry)
	return Lock{file}, err
}

// WaitSharedLock waits for a lock that other sharers may hold too.
func WaitSharedLock(ctx context.Context, path string) (Lock, error) {
	file := flock.New(path)
	_, err := file.TryRLockContext(ctx, lockRetry)
	return Lock{file}, err
}

// IsLocked reports whether a live process holds the exclusive lock at path.
func IsLocked(path string) bool {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return false
	}
	file := flock.New(path)
	defer file.Close()
	free, err := file.TryRLock()
	return err == nil && !free
}

// Release gives the lock up. It may be called on the zero Lock, and twice.
func (l Lock) Release() {
	if l.file != nil {
		_ = l.file.Close()
	}
}
