package proctest

import (
	"os/exec"
	"syscall"
)

// dieWithParent keeps a test that times out or is killed from leaving its nodes running.
func dieWithParent(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
