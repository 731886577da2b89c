package runbook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/internal/adapter/nodecmd"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// journaledLines is how much of the end of a command's output the journal keeps.
const journaledLines = 20

// commandStep is a step that runs a command, or has it run by hand.
type commandStep struct{ *stepRun }

func (s commandStep) run(ctx context.Context) error {
	switch {
	case len(s.Restarts) > 0:
		return s.restart(ctx)
	case len(s.Command) == 0:
		if err := s.start(ctx); err != nil {
			return err
		}
		return s.instruct(ctx)
	case s.saved.Ended && !s.saved.Failed:
		return nil
	case !s.saved.Sent.IsZero() && !s.saved.Ended && !s.again:
		return s.inDoubt("warren did not see " + s.Command[0] + " end, so its outcome is unknown")
	}
	return s.start(ctx)
}

func (s commandStep) inDoubt(why string) *pause {
	if nodecmd.Alive(s.saved.PID) {
		why += fmt.Sprintf("; process %d is still running", s.saved.PID)
	}
	return &pause{outcome: plan.Unknown, why: why}
}

// start runs the command to its end, even if the run is stopped meanwhile: half a restart is no safe point.
// Of a step that is done by hand it only notes the time.
func (s commandStep) start(ctx context.Context) error {
	s.saved.Sent, s.saved.PID, s.saved.Ended, s.saved.Failed, s.again = time.Now(), 0, false, false, false
	if err := s.save(); err != nil || len(s.Command) == 0 {
		return err
	}
	s.log("$ %s", text.Command(s.Command...))
	runner := nodecmd.Runner{ReadOnly: s.Session.ReadOnly()}
	output, err := runner.Detached(context.WithoutCancel(ctx), s.limit(), s.Command, nodecmd.Watch{
		Started: func(pid int) {
			s.saved.PID = pid
			_ = s.save() // the next save reports a broken journal
		},
		Line: s.progress,
	})
	lines := slices.Collect(strings.Lines(output))
	for _, line := range lines[max(len(lines)-journaledLines, 0):] {
		if line = strings.TrimSpace(line); line != "" {
			s.log("| %s", line[:min(len(line), 500)])
		}
	}
	if errors.Is(err, nodecmd.ErrCutOff) {
		return s.inDoubt(text.Error(err))
	}
	s.saved.Ended, s.saved.Failed = true, err != nil
	return errors.Join(err, s.save())
}
