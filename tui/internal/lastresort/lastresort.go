// Package lastresort gives the terminal back when warren dies without running any of
// its own code: by a panic on a goroutine that nobody guards, a fatal error, or kill -9.
package lastresort

import (
	"os"
	"os/exec"
	"runtime/debug"
	"syscall"
)

// script waits on descriptor 3 for the first line of a crash report, or for warren to vanish.
// That line went to the screen that is left here, so it is said again. After a kill the
// modes are not touched: the user's shell resets them, and may be at its prompt by now.
const script = `PATH=/usr/bin:/bin:$PATH
if IFS= read -r cause <&3; then stty icrnl ixon opost echo icanon isig iexten; fi
printf '\033[?2004l\033[?25h\033[?1049l'
[ -z "$cause" ] || printf '%s\n' "$cause" >&2
cat <&3 >/dev/null`

// Watch leaves a small process waiting, until release is called. Where it cannot, the console does without.
func Watch() (release func()) {
	ours, theirs, err := narrowPipe()
	if err != nil {
		return func() {}
	}
	defer theirs.Close()
	watcher := exec.Command("/bin/sh", "-c", script)
	watcher.Stdin, watcher.Stdout, watcher.Stderr, watcher.ExtraFiles = os.Stdin, os.Stdout, os.Stderr, []*os.File{theirs}
	if watcher.Start() != nil {
		ours.Close()
		return func() {}
	}
	_ = debug.SetCrashOutput(ours, debug.CrashOptions{})
	return func() {
		_ = watcher.Process.Kill()
		_ = watcher.Wait()
		_ = debug.SetCrashOutput(nil, debug.CrashOptions{})
		ours.Close()
	}
}

// narrowPipe holds so little that a crash report stalls in it. warren therefore
// ends, and the shell takes the terminal, only after the script has restored it.
func narrowPipe() (write, read *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	for _, end := range ends {
		syscall.CloseOnExec(end)
		_ = syscall.SetsockoptInt(end, syscall.SOL_SOCKET, syscall.SO_SNDBUF, 1)
		_ = syscall.SetsockoptInt(end, syscall.SOL_SOCKET, syscall.SO_RCVBUF, 1)
	}
	return os.NewFile(uintptr(ends[0]), "crash report"), os.NewFile(uintptr(ends[1]), "crash report"), nil
}
