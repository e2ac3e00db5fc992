//go:build !linux

package proctest

import "os/exec"

// DieWithParent does something only on Linux.
func DieWithParent(*exec.Cmd) {}
