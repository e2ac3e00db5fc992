package proctest

import (
	"os/exec"
	"syscall"
)

// DieWithParent keeps a test that times out or is killed from leaving its nodes running.
func DieWithParent(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
