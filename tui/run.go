package tui

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/tui/internal/lastresort"
	"github.com/warren/warren/views"
)

// Run shows the console on the terminal until the operator quits or ctx ends. Runs in
// progress are then stopped at their next safe point, and Run says how each one ended.
// It opens on past, if that is not nil. Any tips, such as the demo's, head the help.
func Run(ctx context.Context, session, past *actions.Session, theme views.Theme, tips ...resource.Block) error {
	keys, err := keymap.New(session.Config().Keys)
	if err != nil {
		return plan.BadInput("%s: %w", session.Config().Path, err)
	}
	life, end := context.WithCancel(ctx)
	defer end()
	c := newConsole(life, keys, theme)
	if err := c.connect(session); err != nil {
		return err
	}
	if past != nil {
		c.enter(past, cluster.NewDigest(past.Recording()))
	}
	c.offerTips(tips)
	release := lastresort.Watch()
	_, err = tea.NewProgram(&program{console: c, exec: tea.Exec},
		tea.WithAltScreen(), tea.WithContext(ctx), tea.WithoutSignalHandler(), tea.WithFPS(30)).Run()
	release()
	close(c.closed)
	end()
	c.windUp(os.Stderr, theme)
	if ctx.Err() != nil && !errors.Is(err, tea.ErrProgramPanic) {
		return nil
	}
	return err
}

// windUp waits for the runs, and leaves the outcomes of all this console's in the terminal's history.
func (c *console) windUp(out io.Writer, theme views.Theme) {
	if len(c.activeJobs()) > 0 {
		fmt.Fprintln(out, "Stopping at the next safe point.")
	}
	c.running.Wait()
	recorded := make(chan struct{})
	go func() { c.recording.Wait(); close(recorded) }()
	select {
	case <-recorded:
	case <-time.After(time.Second): // a disk that hangs must not keep the console open
	}
	for _, j := range c.jobs {
		j.ended = true
		line := text.JoinWith(": ", text.Plain(j.run.Title), resource.Outcome(j.outcome()))
		fmt.Fprint(out, theme.Text(theme.Line(text.Join(line, text.Dim.If(j.result.Run != "", " (run "+j.result.Run+")")))))
	}
}
