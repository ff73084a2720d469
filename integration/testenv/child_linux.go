package testenv

import "syscall"

// dieWithParent ends a replica even when the test is killed or times out.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
