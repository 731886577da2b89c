package actions

import (
	"context"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/recorder"
	"github.com/warren/warren/ops/internal/subject/timeline"
	"github.com/warren/warren/ops/text"
)

// Recorder keeps the history of the cluster that a console watches.
type Recorder = recorder.Recorder

// Record makes the recorder for a console's watcher; the caller runs it. There is none for a recording.
func (s *Session) Record(w *Watcher) *Recorder {
	archive, err := s.Archive()
	if err != nil || s.Recorded() {
		return nil
	}
	return archive.Recorder(w, s.Config().History, true)
}

// At gives a Session in which the main cluster is as the history has it for a time. Its plans cannot be run.
func (s *Session) At(ctx context.Context, at time.Time) (*Session, error) {
	archive, err := s.Archive()
	if err != nil {
		return nil, err
	}
	moment, err := archive.Open(ctx, at)
	if err != nil {
		return nil, err
	}
	return s.Paused(moment), nil
}

// Paused is At for a picture that is at hand.
func (s *Session) Paused(moment *cluster.Snapshot) *Session {
	moment = new(*moment)
	moment.Stored = true
	return newSession(s.Clusters.At(moment), s.options)
}

// Caveats are what to know before trusting the moment that a Session shows.
func (s *Session) Caveats() text.Line {
	archive, _ := s.Archive() // a moment has one
	return text.JoinWith(" ", text.Warn.Text(archive.Caveat()), text.Warn.Text(recorder.Doubt(s.Recording())))
}

// News sums up what happened between an operator's last look and their coming back.
func News(events cluster.Timeline, looked, back time.Time) text.Line {
	return timeline.News(events, looked, back)
}
