package run

import (
	"slices"
	"sync"
	"time"

	"github.com/warren/warren/ops/internal/adapter/journal"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Recorder journals the events of one attempt at a run, and tells whoever watches. It is safe for concurrent use.
type Recorder struct {
	Journal *journal.Writer
	// Earlier are the events of the run's earlier attempts.
	Earlier []plan.Event
	// Watch is called for one event at a time. It may be nil.
	Watch func(plan.Event)

	mu    sync.Mutex
	notes []string
}

// Record journals an event, and publishes it unless it is only for resuming.
func (r *Recorder) Record(event plan.Event) error {
	err := r.Journal.Record(event)
	if err == nil && event.Kind != plan.Saved {
		r.Publish(event)
	}
	return err
}

// Publish shows an event without journaling it.
func (r *Recorder) Publish(event plan.Event) {
	if r.Watch != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.Watch(event)
	}
}

// Note records an event whose text also belongs in the result.
func (r *Recorder) Note(event plan.Event) {
	r.mu.Lock()
	r.notes = append(r.notes, event.Text)
	r.mu.Unlock()
	_ = r.Record(event) // a broken journal stops the run at its next intent
}

func (r *Recorder) Notes() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.notes)
}

// NewEvent makes an event of this moment, with no secret in its text.
func NewEvent(kind plan.EventKind, step, subject, said string) plan.Event {
	return plan.Event{At: time.Now(), Kind: kind, Step: step, Subject: subject, Text: text.Redact(said)}
}
