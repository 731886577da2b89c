package journal

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

const (
	maxEndText = 1 << 10
	// tailSize holds the last entry, whose text can grow sixfold in JSON.
	tailSize = 8 * maxEndText
)

// List returns every run, the newest first. A file that ends within its header is skipped: its run never began.
func (j *Journal) List() ([]Summary, error) { return j.Since(time.Time{}) }

// Since is List for the runs that began after a time. It opens no other.
func (j *Journal) Since(oldest time.Time) ([]Summary, error) {
	ids, err := j.ids()
	ids = slices.DeleteFunc(ids, func(id string) bool { return !oldest.IsZero() && id < oldest.UTC().Format(idTime) })
	runs := make([]Summary, 0, len(ids))
	for _, id := range ids {
		if summary, ok := j.summarise(id); ok {
			runs = append(runs, summary)
		}
	}
	slices.SortFunc(runs, func(a, b Summary) int { return b.Started.Compare(a.Started) })
	return runs, err
}

// Load reads a run by its id, or by an unambiguous part of that.
func (j *Journal) Load(id string) (*Run, error) {
	id, err := j.resolve(id)
	if err != nil {
		return nil, err
	}
	run, err := j.load(id)
	if err == nil && j.locked(id) {
		run.Outcome = plan.Running
	}
	return run, err
}

func (j *Journal) ids() ([]string, error) {
	entries, err := os.ReadDir(filepath.Dir(j.path("")))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the journal: %w; check XDG_STATE_HOME", err)
	}
	var ids []string
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), extension); ok {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

func (j *Journal) resolve(part string) (string, error) {
	ids, err := j.ids()
	if err != nil {
		return "", err
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return part == "" || !strings.Contains(id, part) })
	switch len(ids) {
	case 0:
		return "", plan.BadInput("the journal has no run %q; `warren runs` lists them", part)
	case 1:
		return ids[0], nil
	}
	return "", plan.BadInput("%q could be %s; give more of the id", part, text.List(ids, 3))
}

// load skips lines that are torn. A torn intent was never synced, so its write was never sent.
func (j *Journal) load(id string) (*Run, error) {
	data, err := os.ReadFile(j.path(id))
	if err != nil {
		return nil, fmt.Errorf("cannot read the journal: %w", err)
	}
	run, planned := &Run{Events: []plan.Event{}}, false
	run.ID = id // for a damaged header
	for raw := range bytes.Lines(data) {
		var l entry
		if json.Unmarshal(raw, &l) != nil {
			continue
		}
		if l.Sealed != nil {
			if err := j.unseal(&l); err != nil {
				run.Unreadable = fmt.Errorf("run %s holds secrets that cannot be unsealed: %w", id, err)
			}
		}
		switch {
		case l.Header != nil:
			run.Header = *l.Header
		case l.Plan != nil:
			run.Plan, planned = *l.Plan, true
		case l.Event != nil:
			run.Events = append(run.Events, *l.Event)
		case l.Result != nil:
			run.Result = l.Result
		}
		run.end(l.End)
	}
	if run.Version > formatVersion {
		return nil, plan.BadInput("run %s has journal format %d, and this warren reads up to %d; upgrade warren",
			id, run.Version, formatVersion)
	}
	if !planned {
		return nil, plan.BadInput("the plan of run %s is missing or damaged in %s; run its command again", id, j.path(id))
	}
	run.markOldEvents()
	return run, nil
}

// markOldEvents gives a runbook's events the fields that the first releases had only as words.
func (r *Run) markOldEvents() {
	if !r.Plan.IsRunbook() {
		return
	}
	for i := range r.Events {
		switch e := &r.Events[i]; {
		case e.Kind == plan.Noted && strings.HasPrefix(e.Text, "By hand: "):
			e.ByHand = true
		case (e.Kind == plan.Warned || e.Failure()) && strings.HasPrefix(e.Text, "Paused: "):
			e.Paused = true
		}
	}
}

// end sets the outcome from the latest line: anything after an end is a resumed run.
func (s *Summary) end(e *ending) {
	if e == nil {
		e = &ending{Outcome: plan.Interrupted}
	}
	s.Ended, s.Outcome, s.Text = e.At, e.Outcome, e.Summary
}

func (j *Journal) summarise(id string) (Summary, bool) {
	file, err := os.Open(j.path(id))
	if err != nil {
		return Summary{}, false
	}
	defer file.Close()
	var first, last entry
	raw, torn := bufio.NewReader(file).ReadBytes('\n')
	if json.Unmarshal(raw, &first) != nil || first.Header == nil {
		damaged := Summary{Header: Header{ID: id, Title: "A damaged file: " + j.path(id)}, Outcome: plan.Unknown}
		return damaged, torn == nil
	}
	size, _ := file.Seek(0, io.SeekEnd)
	tail, _ := io.ReadAll(io.NewSectionReader(file, max(size-tailSize, 0), tailSize))
	tail = bytes.TrimSpace(tail)
	_ = json.Unmarshal(tail[bytes.LastIndexByte(tail, '\n')+1:], &last) // anything but an end means no end

	summary := Summary{Header: *first.Header}
	if summary.end(last.End); last.End == nil && j.locked(id) {
		summary.Outcome = plan.Running
	}
	return summary, true
}

func (j *Journal) locked(id string) bool {
	lock := flock.New(j.path(id))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}
