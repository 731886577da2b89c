// Package journal keeps the record of every run: the confirmed plan, the intent
// before each write, and the outcome. Each run is one append-only file of JSON
// lines, locked by the process that runs it, so that warrens can share a journal.
package journal

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/warren/warren/ops/plan"
)

const (
	// formatVersion 2 has sealed lines. A run whose plan needs no seal is written as version 1.
	formatVersion = 2
	extension     = ".jsonl"
	idTime        = "20060102-150405-"
)

// Journal is a folder of runs.
type Journal struct{ dir string }

// At is the journal in dir, which is made when first written to.
func At(dir string) *Journal { return &Journal{dir} }

func DefaultDir() string {
	state := os.Getenv("XDG_STATE_HOME")
	if state == "" {
		home, _ := os.UserHomeDir()
		state = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(state, "warren")
}

func (j *Journal) path(id string) string { return filepath.Join(j.dir, "runs", id+extension) }

type Header struct {
	Version  int                         `json:"version"`
	ID       string                      `json:"id"`
	Started  time.Time                   `json:"started"`
	Operator string                      `json:"operator"`
	Action   string                      `json:"action"`
	Title    string                      `json:"title"`
	Clusters map[plan.Role]plan.Identity `json:"clusters"`
	// Parent is the runbook run that this one is a step of.
	Parent string `json:"parent,omitempty"`
}

// Summary is a run as a list shows it.
type Summary struct {
	Header
	Ended   time.Time    `json:"ended,omitzero"`
	Outcome plan.Outcome `json:"outcome"`
	Text    string       `json:"summary,omitempty"`
}

// Unfinished reports whether resuming the run could do anything.
func (s Summary) Unfinished() bool {
	switch s.Outcome {
	case plan.Interrupted, plan.Paused, plan.Stopped, plan.Failed, plan.Unknown:
		return true
	}
	return false
}

func (s Summary) Over() bool { return s.Outcome == plan.Done || s.Outcome == plan.RolledBack }

// Run is all that the journal holds about one run.
type Run struct {
	Summary
	Plan   plan.Plan    `json:"plan"`
	Events []plan.Event `json:"events"`
	Result *plan.Result `json:"result,omitempty"`
	// Unreadable is set when the run's secrets could not be unsealed. It can be shown, and not acted on.
	Unreadable error `json:"-"`
}

// entry is one line of a run's file; one field is set, besides a seal. The header comes first and
// the end last, both short, so that a list need not read what lies between.
type entry struct {
	Header *Header      `json:"run,omitempty"`
	Plan   *plan.Plan   `json:"plan,omitempty"`
	Event  *plan.Event  `json:"event,omitempty"`
	Result *plan.Result `json:"result,omitempty"`
	End    *ending      `json:"end,omitempty"`
	Sealed []byte       `json:"sealed,omitempty"`
}

type ending struct {
	At      time.Time    `json:"at"`
	Outcome plan.Outcome `json:"outcome"`
	Summary string       `json:"summary"`
}

// newID sorts by time, and its random end is enough to name a run.
func newID(now time.Time) string {
	return now.UTC().Format(idTime) + strings.ToLower(rand.Text()[:5])
}

func unwritable(err error) error {
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		err = fmt.Errorf("%s: %w", pathErr.Path, pathErr.Err)
	}
	return fmt.Errorf("cannot write the journal (%w), and warren changes nothing without it; "+
		"free some space, or set XDG_STATE_HOME to a folder that can be written", err)
}
