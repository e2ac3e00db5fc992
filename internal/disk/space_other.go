//go:build !linux && !darwin

package disk

// Space cannot tell on this system, so writes go on until they fail.
func Space(string) (free, size uint64) { return 0, 0 }
