//go:build linux || darwin

package disk

import "syscall"

// Space returns the bytes that are free on the disk of a path, and its size; or zeros if it cannot tell.
func Space(path string) (free, size uint64) {
	var stat syscall.Statfs_t
	if syscall.Statfs(path, &stat) != nil {
		return 0, 0
	}
	return stat.Bavail * uint64(stat.Bsize), stat.Blocks * uint64(stat.Bsize)
}
