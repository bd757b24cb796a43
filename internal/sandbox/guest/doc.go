// Package guest is the program inside a sandbox. It runs commands, moves files
// and carries connections for the host, and exits when the host's stream ends.
// It enforces nothing that protects the host.
package guest
