// Package first is the first process of a sandbox. It starts the guest and
// reaps orphans.
//
// It takes over from an init function and imports only syscall, so that Go runs
// it before initialising the rest of caulk, which is most of a process's start.
package first

// What the first process and the rest of caulk must agree on.
const (
	Program = "/.caulk/caulk"
	// Variable is set in the first process's environment. Its arguments cannot
	// be read before package os is initialised.
	Variable = "CAULK_FIRST_PROCESS"
	// StayRoot, as the Variable's value, makes the guest root among SystemIDs users.
	StayRoot = "root"
	// StayUser makes it the user that the first process is.
	StayUser = "user"
	// SystemIDs is how many users and groups a Linux system expects to have.
	SystemIDs = 65536
	// Command is the argument that makes the caulk binary a guest.
	Command = "__guest"
	// UserID owns every file and process that commands can touch.
	UserID = 1000
)
