//go:build !linux

package embedded

// releasePages leaves it to the system to take back the pages of the file.
func releasePages(uintptr, int64) {}
