// Picture records the console on the demo cluster as the README's animated SVG.
// It needs tmux, and takes a few minutes:
//
//	go build -o warren ./cmd/warren && go run ./tui/internal/picture ./warren > docs/console.svg
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
)

const columns, rows = 104, 26

// scene is what the operator does, and what is on screen when the frame is taken.
type scene struct {
	lab   []string // a `warren lab` command to run first
	keys  []string
	shows string
	// settle is how long trends and counts get to catch up.
	settle time.Duration
	// hidden scenes only lead to the next.
	hidden bool
}

var scenes = []scene{
	{shows: "consumer is stuck", settle: 20 * time.Second, hidden: true},
	{keys: []string{":grow mq4 --queue-pattern '^(orders|payments|shipping)$'", "Enter"}, shows: "y run", settle: time.Second, hidden: true},
	{keys: []string{"y"}, shows: "DONE", hidden: true},
	{lab: []string{"kill", "mq3"}, keys: []string{"Enter", "2"}, shows: "1 node down", settle: 15 * time.Second},
	{keys: []string{"1"}, shows: "CRITICAL", settle: time.Second},
	{keys: []string{":drain mq2", "Enter"}, shows: "BLOCK", settle: time.Second},
	{keys: []string{"Escape", ":shrink mq3 --replace", "Enter"}, shows: "y run", settle: time.Second},
	{keys: []string{"Escape", ":queue emails", "Enter"}, shows: "CAUSE", settle: 3 * time.Second},
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("give the path of the warren binary")
	}
	frames, err := record(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(svg(frames))
}

type recorder struct{ warren, dir string }

func record(warren string) (frames []string, err error) {
	dir, err := os.MkdirTemp("", "warren-picture")
	if err != nil {
		return nil, err
	}
	r := recorder{warren, dir}
	defer func() {
		_, _ = r.tmux("kill-server") // it is gone already if the demo has ended
		err = errors.Join(err, r.lab("down", "--all"), os.RemoveAll(dir))
	}()
	if _, err := r.tmux("new-session", "-d", "-x", strconv.Itoa(columns), "-y", strconv.Itoa(rows),
		"env", "-u", "NO_COLOR", "TERM=tmux-256color", "LC_ALL=C.UTF-8", "XDG_STATE_HOME="+dir, warren, "demo", "--dir", filepath.Join(dir, "lab")); err != nil {
		return nil, err
	}
	for _, s := range scenes {
		frame, err := r.play(s)
		if err != nil {
			return nil, err
		}
		if !s.hidden {
			frames = append(frames, frame)
		}
	}
	return frames, nil
}

func (r recorder) play(s scene) (string, error) {
	if s.lab != nil {
		if err := r.lab(s.lab...); err != nil {
			return "", err
		}
	}
	for _, key := range s.keys {
		if _, err := r.tmux("send-keys", key); err != nil {
			return "", err
		}
		time.Sleep(300 * time.Millisecond)
	}
	for limit := time.Now().Add(10 * time.Minute); ; time.Sleep(time.Second) {
		frame, err := r.tmux("capture-pane", "-p")
		if err != nil || time.Now().After(limit) {
			return "", errors.Join(err, fmt.Errorf("never saw %q on\n%s", s.shows, frame))
		}
		if strings.Contains(ansi.Strip(frame), s.shows) {
			time.Sleep(s.settle)
			return r.tmux("capture-pane", "-p", "-e", "-N")
		}
	}
}

func (r recorder) tmux(args ...string) (string, error) {
	return run("tmux", append([]string{"-u", "-f", os.DevNull, "-S", filepath.Join(r.dir, "tmux")}, args...)...)
}

func (r recorder) lab(args ...string) error {
	_, err := run(r.warren, append([]string{"lab", "--dir", filepath.Join(r.dir, "lab")}, args...)...)
	return err
}

func run(program string, args ...string) (string, error) {
	out, err := exec.Command(program, args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", program, err, out)
	}
	return string(out), nil
}
