package journal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Writer appends to one run, and holds its lock until closed. It is safe for concurrent use.
type Writer struct {
	ID      string
	journal *Journal
	file    *os.File
	lock    *flock.Flock

	mu      sync.Mutex
	written atomic.Int64
	broken  error

	syncing sync.Mutex
	synced  int64
}

// Begin records a confirmed plan as a new run. parent may be empty.
func (j *Journal) Begin(p plan.Plan, operator, parent string) (*Writer, error) {
	now := time.Now()
	id := newID(now)
	dir := filepath.Dir(j.path(id))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, unwritable(err)
	}
	w, err := j.open(id, os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, err
	}
	planned, sealed, err := j.encode(entry{Plan: &p})
	header := Header{
		Version: 1, ID: id, Started: now, Operator: operator, Parent: parent,
		Action: p.Action, Title: p.Title, Clusters: p.Clusters,
	}
	if sealed {
		header.Version = formatVersion
	}
	err = errors.Join(err, w.append(entry{Header: &header}), w.write(append(planned, '\n')), w.sync(), syncFolder(dir))
	if err != nil {
		w.Close()
		_ = os.Remove(j.path(id))
		return nil, w.failure(err)
	}
	return w, nil
}

// Probe reports whether a run could be recorded now.
func (j *Journal) Probe() error {
	if err := os.MkdirAll(j.dir, 0o700); err != nil {
		return unwritable(err)
	}
	file, err := os.CreateTemp(j.dir, "probe")
	if err != nil {
		return unwritable(err)
	}
	_, err = file.WriteString("\n")
	if err := errors.Join(err, file.Close(), os.Remove(file.Name())); err != nil {
		return unwritable(err)
	}
	return nil
}

// Reopen takes an earlier run over, to resume it.
func (j *Journal) Reopen(id string) (*Writer, *Run, error) {
	id, err := j.resolve(id)
	if err != nil {
		return nil, nil, err
	}
	w, err := j.open(id, 0)
	if err != nil {
		return nil, nil, err
	}
	run, err := j.load(id)
	if err == nil {
		err = run.Unreadable
	}
	if err == nil {
		// A torn last line must not swallow the next one.
		if _, err = w.file.WriteString("\n"); err != nil {
			err = unwritable(err)
		}
	}
	if err != nil {
		w.Close()
		return nil, nil, err
	}
	return w, run, nil
}

func (j *Journal) MarkRolledBack(id, by string) error {
	w, _, err := j.Reopen(id)
	if err != nil {
		return err
	}
	defer w.Close()
	return w.End(plan.Result{Run: id, Outcome: plan.RolledBack, Summary: "Rolled back by run " + by})
}

func (j *Journal) open(id string, flags int) (*Writer, error) {
	file, err := os.OpenFile(j.path(id), os.O_WRONLY|os.O_APPEND|flags, 0o600)
	if err != nil {
		return nil, unwritable(err)
	}
	w := &Writer{ID: id, journal: j, file: file, lock: flock.New(j.path(id))}
	if !w.takeLock() {
		w.Close()
		return nil, fmt.Errorf("run %s is going on in another warren; wait for it, or stop it there", id)
	}
	return w, nil
}

// takeLock outlasts the moment for which a listing holds the lock to test it.
func (w *Writer) takeLock() bool {
	for range 20 {
		if locked, _ := w.lock.TryLock(); locked {
			return true
		}
		time.Sleep(10 * time.Millisecond)
	}
	return false
}

// Record appends an event. An intent or saved data is on disk when it returns;
// other events can be lost in a power cut, and are then observed again.
func (w *Writer) Record(event plan.Event) error {
	if err := w.append(entry{Event: &event}); err != nil {
		return err
	}
	if event.Kind == plan.StepStarted || event.Kind == plan.Saved {
		return w.sync()
	}
	return nil
}

func (w *Writer) End(result plan.Result) error {
	summary := text.Redact(result.Summary) // before a cut can hide where a secret ends
	end := ending{At: time.Now(), Outcome: result.Outcome, Summary: summary[:min(len(summary), maxEndText)]}
	if err := w.append(entry{Result: &result}, entry{End: &end}); err != nil {
		return err
	}
	return w.sync()
}

// Close gives the run up. Without an End it reads as interrupted.
func (w *Writer) Close() {
	_ = w.file.Close() // what matters was synced
	_ = w.lock.Close()
}

func (w *Writer) append(entries ...entry) error {
	var data []byte
	for _, l := range entries {
		encoded, _, err := w.journal.encode(l)
		if err != nil {
			return w.failure(err)
		}
		data = append(append(data, encoded...), '\n')
	}
	return w.write(data)
}

func (w *Writer) write(data []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.broken == nil {
		if _, err := w.file.Write(data); err != nil {
			w.broken = unwritable(err)
		}
		w.written.Add(1)
	}
	return w.broken
}

// sync lets one fsync serve every lane that wrote before it began.
func (w *Writer) sync() error {
	needed := w.written.Load()
	w.syncing.Lock()
	defer w.syncing.Unlock()
	if w.synced >= needed {
		return nil
	}
	covered := w.written.Load()
	if err := w.file.Sync(); err != nil {
		return w.failure(err)
	}
	w.synced = covered
	return nil
}

// failure keeps the first error: after a failed write nothing more may be trusted to the file.
func (w *Writer) failure(err error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.broken == nil {
		w.broken = unwritable(err)
	}
	return w.broken
}

func syncFolder(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}
