package first

import "syscall"

func init() {
	mode, set := syscall.Getenv(Variable)
	if !set || syscall.Getpid() != 1 {
		return
	}
	if complaint := supervise(mode); complaint != "" {
		_, _ = syscall.Write(syscall.Stderr, []byte("guest: "+complaint+"\n"))
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

// supervise gives the guest a nested user namespace. A runtime without
// subordinate ids can only start a process as root, and databases and many
// tests refuse to run as root; in the new namespace that user is an ordinary one.
func supervise(mode string) (complaint string) {
	ordinaryUser := []syscall.SysProcIDMap{{ContainerID: UserID, HostID: 0, Size: 1}}
	attributes := &syscall.ProcAttr{
		Files: []uintptr{0, 1, 2},
		Env:   []string{"GOMAXPROCS=2", Variable + "=" + mode},
		Sys:   &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: ordinaryUser, GidMappings: ordinaryUser},
	}
	switch mode {
	case StayUser:
		// Commands are then this process's user too, and could open its stream.
		if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_DUMPABLE, 0, 0); errno != 0 {
			return errno.Error()
		}
		attributes.Sys = nil
	case StayRoot:
		// The kernel locks the mounts that cross into a nested namespace, so its root
		// cannot make them writable. A range may not span two of the outer namespace's.
		all := []syscall.SysProcIDMap{{Size: 1}, {ContainerID: 1, HostID: 1, Size: SystemIDs - 1}}
		attributes.Sys = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS, UidMappings: all, GidMappings: all, GidMappingsEnableSetgroups: true}
	}
	guest, err := syscall.ForkExec(Program, []string{"caulk", Command}, attributes)
	if err != nil {
		return "creating a nested user namespace: " + err.Error()
	}
	for {
		// A stopped guest would miss the end of the stream, so stopping it ends the sandbox too.
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED, nil); {
		case err == syscall.EINTR:
		case err != nil:
			return err.Error()
		case pid == guest && !status.Exited():
			return "a signal ended the guest"
		case pid == guest:
			return ""
		}
	}
}
