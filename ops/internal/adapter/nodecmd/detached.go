package nodecmd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/warren/warren/ops/text"
)

// Watch follows a detached command. Its functions are called on the caller's goroutine.
type Watch struct {
	Started func(pid int)
	// Line is given the newest line of output, a few times a second at most.
	Line func(string)
}

// Detached is Run for a command that must outlive warren, such as a restart. It
// writes to a file, because a write to the pipe of a killed warren would end it.
func (r Runner) Detached(ctx context.Context, limit time.Duration, words []string, watch Watch) (string, error) {
	if r.ReadOnly {
		return "", ErrReadOnly
	}
	file, err := os.CreateTemp("", "warren-output-")
	if err != nil {
		return "", fmt.Errorf("cannot keep the output of %s: %w; set TMPDIR to a folder that can be written", words[0], err)
	}
	defer file.Close()
	_ = os.Remove(file.Name()) // it lives as long as it is open
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	cmd := ownSession(ctx, words)
	cmd.Stdout, cmd.Stderr = file, file
	started := time.Now()
	if err := cmd.Start(); err != nil {
		return "", explain(ctx, cmd, started, "", err)
	}
	watch.Started(cmd.Process.Pid)
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for last := ""; ; {
		select {
		case err := <-ended:
			said := text.Redact(string(endOf(file, maxOutput)))
			return said, explain(ctx, cmd, started, said, err)
		case <-time.After(250 * time.Millisecond):
			end := endOf(file, 1<<10)
			if line := string(end[bytes.LastIndexAny(end, "\r\n")+1:]); line != last {
				watch.Line(text.Redact(line))
				last = line
			}
		}
	}
}

func endOf(file *os.File, size int64) []byte {
	info, err := file.Stat()
	if err != nil {
		return nil
	}
	data, _ := io.ReadAll(io.NewSectionReader(file, max(info.Size()-size, 0), size))
	return bytes.TrimSpace(data)
}

// Stdout is Run for a command whose output is data, which its warnings must stay out of.
func (r Runner) Stdout(ctx context.Context, limit time.Duration, words []string) (string, error) {
	if r.ReadOnly {
		return "", ErrReadOnly
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var data, warnings tail
	cmd := ownSession(ctx, words)
	cmd.Stdout, cmd.Stderr = &data, &warnings
	started := time.Now()
	err := cmd.Run()
	return string(data.data), explain(ctx, cmd, started, text.Redact(string(bytes.TrimSpace(warnings.data))), err)
}

// Alive reports whether a command that Detached started, in this warren or an earlier one, still runs.
func Alive(pid int) bool {
	// It leads its own process group, which a later process of the same number is unlikely to.
	group, err := syscall.Getpgid(pid)
	return pid > 0 && err == nil && group == pid
}

func ownSession(ctx context.Context, words []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	return cmd
}

// explain words the way that a command ended.
func explain(ctx context.Context, cmd *exec.Cmd, started time.Time, said string, err error) error {
	switch program := cmd.Args[0]; {
	case err == nil, errors.Is(err, exec.ErrWaitDelay): // a daemon that it started may keep the output open
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%s had not finished after %s: %w", program, text.Duration(time.Since(started)), ErrCutOff)
	case cmd.Process == nil:
		return fmt.Errorf("cannot start %s (%w); correct the command", program, err)
	case said == "":
		return fmt.Errorf("%s failed (%w)", program, err)
	default:
		return fmt.Errorf("%s failed (%w): %s", program, err, gist(said))
	}
}
