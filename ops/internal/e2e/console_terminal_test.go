package e2e

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"
	"golang.org/x/term"
)

// consoleTerminal is warren on an 80x24 terminal that never answers a query.
type consoleTerminal struct {
	*warrenProcess
	master, tty *os.File
	modes       term.State
	// read is how much of the output came before the last key.
	read int
}

func (w *testWarren) onTerminal(args ...string) *consoleTerminal {
	w.t.Helper()
	master, tty, err := pty.Open()
	noError(w.t, err)
	noError(w.t, pty.Setsize(tty, &pty.Winsize{Cols: 80, Rows: 24}))
	c := &consoleTerminal{warrenProcess: &warrenProcess{t: w.t, cmd: w.command(args...), done: make(chan struct{})},
		master: master, tty: tty}
	c.modes = c.modesNow()
	c.cmd.Env = append([]string{"TERM=xterm-256color"}, c.cmd.Env...)
	c.cmd.Stdin, c.cmd.Stdout, c.cmd.Stderr = tty, tty, tty
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	noError(w.t, c.cmd.Start())
	// The terminal stays open after the exit, so a NUL marks the end of what warren wrote.
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		for chunk := make([]byte, 4096); ; {
			n, err := master.Read(chunk)
			written, _, ended := bytes.Cut(chunk[:n], []byte{0})
			if _, _ = c.stdout.Write(written); ended || err != nil {
				return
			}
		}
	}()
	go func() {
		_ = c.cmd.Wait()
		if _, err := tty.Write([]byte{0}); err == nil {
			<-drained
		}
		close(c.done)
	}()
	w.t.Cleanup(func() {
		c.kill()
		tty.Close()
		master.Close()
	})
	return c
}

func (c *consoleTerminal) modesNow() term.State {
	c.t.Helper()
	modes, err := term.GetState(int(c.tty.Fd()))
	noError(c.t, err)
	return *modes
}

func (c *consoleTerminal) send(keys string) *consoleTerminal {
	c.t.Helper()
	c.read = len(c.output())
	_, err := c.master.WriteString(keys)
	noError(c.t, err)
	return c
}

// drew looks at what was drawn since the last key. The console redraws a changed line whole.
func (c *consoleTerminal) drew(text string) error {
	drawn := ansi.Strip(c.output()[c.read:])
	if !strings.Contains(strings.Join(strings.Fields(drawn), " "), text) {
		return fmt.Errorf("it drew:\n%s", drawn)
	}
	return nil
}

func (c *consoleTerminal) see(texts ...string) *consoleTerminal {
	c.t.Helper()
	for _, text := range texts {
		eventually(c.t, fmt.Sprintf("the console to show %q", text), func() error { return c.drew(text) })
	}
	return c
}

// seeBelow scrolls down a page, which grows as its parts are read and as causes are found.
func (c *consoleTerminal) seeBelow(text string) *consoleTerminal {
	c.t.Helper()
	eventually(c.t, fmt.Sprintf("the page to have %q", text), func() error {
		_, err := c.master.WriteString("j")
		return cmp.Or(err, c.drew(text))
	})
	return c
}

// confirm presses a key that the console ignores until a person could have read the question.
func (c *consoleTerminal) confirm(key string) *consoleTerminal {
	c.t.Helper()
	time.Sleep(time.Second)
	return c.send(key)
}

// requireRestored waits for the exit, and checks that the terminal is as warren found it.
func (c *consoleTerminal) requireRestored() {
	c.t.Helper()
	c.wait().requireExit(0)
	out := c.output()
	if strings.LastIndex(out, "\x1b[?1049l") < strings.LastIndex(out, "\x1b[?1049h") ||
		strings.LastIndex(out, "\x1b[?25h") < strings.LastIndex(out, "\x1b[?25l") {
		c.t.Errorf("the main screen and the cursor are not back: the output ends in %q", out[max(len(out)-80, 0):])
	}
	if c.modesNow() != c.modes {
		c.t.Error("the terminal's modes were not restored")
	}
}
