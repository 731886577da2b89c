package lastresort

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/term"
)

const (
	endingVariable           = "LASTRESORT_ENDING"
	enterScreen, leaveScreen = "\x1b[?1049h", "\x1b[?1049l"
)

// TestMain stands in for the console when a test starts it with an ending.
func TestMain(m *testing.M) {
	ending := os.Getenv(endingVariable)
	if ending == "" {
		os.Exit(m.Run())
	}
	release := Watch()
	if _, err := term.MakeRaw(0); err != nil {
		panic(err)
	}
	fmt.Print(enterScreen)
	switch ending {
	case "panic":
		go panic("nobody guards this goroutine")
	case "kill":
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	default:
		release()
		os.Exit(0)
	}
	_, _ = io.ReadAll(os.Stdin)
}

// end returns all that was written to the terminal, and whether its modes were the old ones when the program ended.
func end(t *testing.T, ending string) (output string, modesRestored bool) {
	t.Helper()
	master, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer master.Close()
	modes := func() term.State {
		state, err := term.GetState(int(tty.Fd()))
		if err != nil {
			t.Fatal(err)
		}
		return *state
	}
	before, written := modes(), make(chan []byte)
	go func() {
		all, _ := io.ReadAll(master) // ends with an error once nobody has the terminal open
		written <- all
	}()
	program := exec.Command(os.Args[0])
	program.Env = append(os.Environ(), endingVariable+"="+ending, "PATH=")
	program.Stdin, program.Stdout, program.Stderr = tty, tty, tty
	if err := program.Run(); (err == nil) != (ending == "exit") {
		t.Fatalf("the %s ended with %v", ending, err)
	}
	modesRestored = modes() == before
	tty.Close()
	return string(<-written), modesRestored
}

func TestAnUnguardedPanicLeavesTheTerminalRestoredAndTheReportInView(t *testing.T) {
	output, restored := end(t, "panic")
	_, inView, _ := strings.Cut(output, leaveScreen)
	if !restored || !strings.Contains(inView, "panic: nobody guards this goroutine") ||
		!strings.Contains(inView, "lastresort_test.go") {
		t.Errorf("modes restored: %v; output: %q", restored, output)
	}
}

func TestAKillLeavesTheMainScreenAndTheCursor(t *testing.T) {
	if output, _ := end(t, "kill"); !strings.HasSuffix(output, "\x1b[?25h"+leaveScreen) {
		t.Errorf("output: %q", output)
	}
}

func TestOnceReleasedItDoesNothing(t *testing.T) {
	if output, restored := end(t, "exit"); output != enterScreen || restored {
		t.Errorf("modes touched: %v; output: %q", restored, output)
	}
}
