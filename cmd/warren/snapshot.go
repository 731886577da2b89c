package main

import (
	"os"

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
