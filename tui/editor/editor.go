// Package editor lets the operator change a text in their own editor, for the console and for commands.
package editor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// Both mean that the operator thought better of it.
var (
	ErrUnchanged = errors.New("the text was not changed")
	ErrEmptied   = errors.New("the text was left empty")
)

var open atomic.Int32

// HasTerminal reports whether an editor runs. The terminal sends its interrupts to warren too.
func HasTerminal() bool { return open.Load() > 0 }

// Terminal is what the editor runs on.
type Terminal struct {
	In       io.Reader
	Out, Err io.Writer
}

// Edit opens a draft in $VISUAL, $EDITOR or vi, and puts what was saved into the request.
func Edit(ctx context.Context, draft *resource.Draft, request plan.Request, on Terminal) (plan.Request, error) {
	named := cmp.Or(strings.TrimSpace(os.Getenv("VISUAL")), strings.TrimSpace(os.Getenv("EDITOR")), "vi")
	words, err := text.Words(named)
	if err != nil || len(words) == 0 {
		return plan.Request{}, fmt.Errorf("the editor %q cannot be split into words; correct $VISUAL or $EDITOR", named)
	}
	// A folder of its own also takes the editor's swap and backup files with it.
	folder, err := os.MkdirTemp("", "warren-edit-")
	if err != nil {
		return plan.Request{}, fmt.Errorf("%w; set $TMPDIR to a folder that you can write", err)
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "body"+draft.Extension)
	if err := os.WriteFile(path, []byte(draft.Text), 0o600); err != nil {
		return plan.Request{}, err
	}
	editor := exec.CommandContext(ctx, words[0], append(words[1:], path)...)
	editor.Stdin, editor.Stdout, editor.Stderr = on.In, on.Out, on.Err
	// An editor that is killed outright leaves the terminal raw.
	editor.Cancel, editor.WaitDelay = func() error { return editor.Process.Signal(syscall.SIGTERM) }, 2*time.Second
	open.Add(1)
	// The interrupt that ends it can reach warren a moment later.
	defer func() { time.AfterFunc(100*time.Millisecond, func() { open.Add(-1) }) }()
	if err := editor.Run(); err != nil {
		if _, ran := errors.AsType[*exec.ExitError](err); ran || ctx.Err() != nil {
			return plan.Request{}, cmp.Or(ctx.Err(), fmt.Errorf("the editor %s failed (%w)", words[0], err))
		}
		return plan.Request{}, fmt.Errorf("the editor did not start (%w); name one in $VISUAL or $EDITOR", err)
	}
	saved, err := os.ReadFile(path)
	if err != nil {
		return plan.Request{}, err
	}
	switch edited := withoutAddedNewline(draft.Text, string(saved)); {
	case edited == draft.Text:
		return plan.Request{}, ErrUnchanged
	case strings.TrimSpace(edited) == "":
		return plan.Request{}, ErrEmptied
	case strings.HasPrefix(edited, "@"): // or it would name a file
		return command.With(request, draft.Param, "@"+edited), nil
	default:
		return command.With(request, draft.Param, edited), nil
	}
}

// withoutAddedNewline undoes what most editors do to a last line that has no end.
func withoutAddedNewline(original, saved string) string {
	if strings.HasSuffix(original, "\n") {
		return saved
	}
	if cut, ended := strings.CutSuffix(saved, "\r\n"); ended && strings.Contains(original, "\r\n") {
		return cut
	}
	return strings.TrimSuffix(saved, "\n")
}
