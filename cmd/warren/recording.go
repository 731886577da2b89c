package main

import (
	"context"
	"os"
	"time"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// readRecording reads the file that --from names; without the flag it returns nil.
func (a *app) readRecording() (*cluster.Snapshot, error) {
	if a.recording == "" {
		return nil, nil
	}
	file, err := os.Open(a.recording)
	if err != nil {
		return nil, plan.BadInput("%w; give --from a file that `warren snapshot` saved", err)
	}
	defer file.Close()
	s, err := actions.ReadRecording(file)
	if err != nil {
		return nil, plan.BadInput("%s: %w", a.recording, err)
	}
	taken := s.TakenAt.Local().Format("on 2 Jan 2006 at 15:04 MST")
	a.stderr().say(text.Warn.Textf("This is a recording of %s, taken %s.", s.Context, taken))
	return s, nil
}

// openPast opens the moment that --at names; without the flag it returns nil.
func (a *app) openPast(ctx context.Context, present *actions.Session) (*actions.Session, error) {
	if a.at == "" {
		return nil, nil
	}
	at, err := text.ParseTime(a.at, time.Now())
	if err != nil {
		return nil, plan.BadInput("--at: %w", err)
	}
	past, err := present.At(ctx, at)
	if err != nil {
		return nil, err
	}
	s := past.Recording()
	a.stderr().say(text.JoinWith(" ", text.Warn.Textf("This is %s as it was on %s.", s.Context,
		s.TakenAt.Local().Format("2 Jan 2006 at 15:04:05 MST")), past.Caveats()))
	return past, nil
}
