package demo

import (
	"os/exec"
	"syscall"
)

// DeleteAtEnd deletes a folder when now is called, or else when this process ends, however it ends.
func DeleteAtEnd(dir string) (now func(), err error) {
	cmd := exec.Command("/bin/sh", "-c", `read -r _; rm -rf -- "$1"`, "warren-demo", dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of the terminal's signals
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() {
		_ = lifeline.Close()
		_ = cmd.Wait()
	}, nil
}
