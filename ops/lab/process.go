package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
)

// process is a server that any warren can find through its folder. It inherits
// a lock on its pid file, so "alive" is never fooled by a zombie, a reused
// process id or a reboot.
type process struct{ dir string }

func (p process) pidFile() string         { return filepath.Join(p.dir, "pid") }
func (p process) outputFile() string      { return filepath.Join(p.dir, "output.log") }
func (p process) output(lines int) string { return tail(p.outputFile(), lines) }

// tiedToLifeline runs a program beside a watcher that kills their process
// group when descriptor 4 reaches its end.
const tiedToLifeline = `(read -r _ <&4; kill -KILL 0) 3>&- & exec "$@" 4<&-`

// start runs argv in a session of its own. With a lifeline, the path of a named
// pipe, it is killed as soon as nobody holds that pipe open for writing.
func (p process) start(argv, env []string, lifeline string) error {
	if err := os.MkdirAll(p.dir, 0o700); err != nil {
		return err
	}
	// A new file, because a child of the last run may still hold the old one.
	_ = os.Remove(p.pidFile())
	pidFile, err := os.OpenFile(p.pidFile(), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer pidFile.Close()
	if err := syscall.Flock(int(pidFile.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	output, err := os.OpenFile(p.outputFile(), os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()

	inherited := []*os.File{pidFile}
	if lifeline != "" {
		pipe, err := openLifeline(lifeline)
		if err != nil {
			return err
		}
		defer pipe.Close()
		inherited = append(inherited, pipe)
		argv = append([]string{"/bin/sh", "-c", tiedToLifeline, "warren-lab"}, argv...)
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = p.dir, env, output, output, inherited
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()
	_, err = fmt.Fprint(pidFile, cmd.Process.Pid)
	return err
}

// holdLifeline makes the named pipe and keeps it open for writing. It holds a
// bare descriptor, since the garbage collector would close a forgotten file.
func holdLifeline(path string) (release func(), err error) {
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, fmt.Errorf("make %s: %w", path, err)
	}
	fd, err := syscall.Open(path, syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	return sync.OnceFunc(func() { _ = syscall.Close(fd) }), err
}

// openLifeline opens the pipe without waiting for a writer, for reads that do wait.
func openLifeline(path string) (*os.File, error) {
	pipe, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return pipe, syscall.SetNonblock(int(pipe.Fd()), false)
}

// pid returns the process's id, or 0 when it is not running.
func (p process) pid() int {
	f, err := os.Open(p.pidFile())
	if err != nil {
		return 0
	}
	defer f.Close()
	if !errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		return 0
	}
	text, _ := os.ReadFile(p.pidFile())
	pid, _ := strconv.Atoi(string(text))
	return pid
}

func (p process) alive() bool { return p.pid() > 1 }

// signal does nothing to a process that is not running.
func (p process) signal(sig syscall.Signal) error {
	if pid := p.pid(); pid > 1 {
		if err := syscall.Kill(pid, sig); !errors.Is(err, syscall.ESRCH) {
			return err
		}
	}
	return nil
}

// end sends sig and waits for the process, then removes its watcher.
func (p process) end(ctx context.Context, sig syscall.Signal) error {
	pid := p.pid()
	if pid <= 1 {
		return nil
	}
	if err := p.signal(sig); err != nil {
		return err
	}
	if err := poll(ctx, func() (bool, error) { return p.pid() != pid, nil }); err != nil {
		return err
	}
	_ = syscall.Kill(-pid, syscall.SIGKILL)
	return nil
}

// await waits until the process is ready, and fails if it exits first.
func (p process) await(ctx context.Context, ready func() bool) error {
	return poll(ctx, func() (bool, error) {
		if !p.alive() {
			return false, fmt.Errorf("it exited, saying: %s", complaint(p.output(1000)))
		}
		return ready(), nil
	})
}

func (p process) awaitPort(ctx context.Context, port int) error {
	return p.await(ctx, func() bool { return listening(port) })
}
