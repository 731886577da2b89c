package tui

import (
	"context"
	"errors"
	"fmt"
	"io"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/tui/editor"
)

// editing has the terminal while the operator's editor runs. It is a tea.ExecCommand.
type editing struct {
	life     context.Context
	draft    *resource.Draft
	terminal editor.Terminal
	request  plan.Request
}

func (e *editing) SetStdin(in io.Reader)   { e.terminal.In = in }
func (e *editing) SetStdout(out io.Writer) { e.terminal.Out = out }
func (e *editing) SetStderr(err io.Writer) { e.terminal.Err = err }

func (e *editing) Run() (err error) {
	e.request, err = editor.Edit(e.life, e.draft, e.request, e.terminal)
	return err
}

// edited is the message that the console has the terminal again.
type edited struct {
	request plan.Request
	err     error
}

func (e *editing) done(err error) tea.Msg { return edited{e.request, err} }

func (c *console) afterEditing(e edited) {
	switch {
	case e.err == nil:
		c.open(e.request, false)
	case errors.Is(e.err, editor.ErrUnchanged), errors.Is(e.err, editor.ErrEmptied):
		c.say(text.Dim.Textf("Nothing happens: %s.", e.err))
	default:
		c.fail(fmt.Errorf("nothing happens: %w", e.err))
	}
}
