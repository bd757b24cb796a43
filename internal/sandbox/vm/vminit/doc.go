// Package vminit is a virtual machine's first process. It does there what an OCI
// runtime does for a container: it mounts the sandbox's files, sets its limits
// and starts the guest. It enforces nothing that protects the host.
package vminit
