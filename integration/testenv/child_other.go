//go:build !linux

package testenv

import "syscall"

// dieWithParent has no counterpart outside Linux, where only the test's clean-up ends a replica.
func dieWithParent() *syscall.SysProcAttr { return nil }
