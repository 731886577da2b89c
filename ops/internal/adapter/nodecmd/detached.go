package nodecmd

import (
	"bytes"
	"context"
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
	file, err := os.CreateTemp("", "warren-output-")
	if err != nil {
		return "", fmt.Errorf("cannot keep the output of %s: %w; set TMPDIR to a folder that can be written", words[0], err)
	}
	defer file.Close()
	_ = os.Remove(file.Name()) // it lives as long as it is open
	return r.execute(ctx, limit, words, func(cmd *exec.Cmd) ([]byte, error) {
		cmd.Stdout, cmd.Stderr = file, file
		return watch.follow(cmd, file)
	})
}

func (watch Watch) follow(cmd *exec.Cmd, file *os.File) ([]byte, error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	watch.Started(cmd.Process.Pid)
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for last := ""; ; {
		select {
		case err := <-ended:
			return endOf(file, MaxOutput), err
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

// Alive reports whether a command that Detached started, in this warren or an earlier one, still runs.
func Alive(pid int) bool {
	// It leads its own process group, which a later process of the same number is unlikely to.
	group, err := syscall.Getpgid(pid)
	return pid > 0 && err == nil && group == pid
}
