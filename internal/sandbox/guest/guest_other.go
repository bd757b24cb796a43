//go:build !linux

package guest

// Main fails: a guest is always the Linux build.
func Main() int { return 1 }
