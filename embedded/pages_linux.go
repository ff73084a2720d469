package embedded

import "syscall"

// releasePages unmaps the pages of a read-only mapping. They stay in the
// kernel's cache. A failure costs only memory, so it is not reported.
func releasePages(address uintptr, size int64) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, address, uintptr(size), syscall.MADV_DONTNEED)
}
