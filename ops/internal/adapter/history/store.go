// Package history keeps what was seen of each cluster, so that any moment of it can be opened again.
//
// A cluster has a folder of shards. A shard is three logs that begin with the whole cluster and go on with its
// changes: the state, the figures and the events. It is only appended to, by one warren, and is deleted whole.
package history

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/warren/warren/ops/cluster"
)

// Store is the histories of all clusters.
type Store struct{ dir string }

// In is the store in warren's folder of state. It is made when first written to.
func In(stateDir string) *Store { return &Store{filepath.Join(stateDir, "history")} }

// History is that of one cluster. It is safe for concurrent use.
type History struct {
	dir string
	// Label is as it was when the History was found.
	Label
	// unread is why the label could not be read.
	unread error
}

const labelFile = "cluster.json"

// Label says whose a history is.
type Label struct {
	Version int    `json:"version"`
	ID      string `json:"id,omitempty"`
	Name    string `json:"name"`
	// Nodes have the process that each last had, if that was told.
	Nodes map[string]string `json:"nodes,omitempty"`
	// Addresses are the management URLs that have led to the cluster, with when a recording last began through each.
	Addresses map[string]time.Time `json:"addresses"`
	Limits    Limits               `json:"limits,omitzero"`
}

// Limits bound a history. Either is 0 where nobody has set it.
type Limits struct {
	Keep    time.Duration `json:"keep,omitzero"`
	MaxSize int64         `json:"max_size,omitzero"`
}

var DefaultLimits = Limits{Keep: 48 * time.Hour, MaxSize: 512 << 20}

// Or fills in the limits that are not set.
func (l Limits) Or(other Limits) Limits {
	return Limits{cmp.Or(l.Keep, other.Keep), cmp.Or(l.MaxSize, other.MaxSize)}
}

func (h *History) Dir() string { return h.dir }

// tooNew is an error for a history that a later warren has written.
func (h *History) tooNew() error {
	if h.Version > formatVersion {
		return newerFormat(h.dir, h.Version)
	}
	return nil
}

// all has as much of each label as can be read, so that a history that has lost its own still expires.
func (s *Store) all() (all []*History) {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if h := (&History{dir: filepath.Join(s.dir, entry.Name())}); !entry.Type().IsRegular() {
			h.unread = readJSON(filepath.Join(h.dir, labelFile), &h.Label)
			all = append(all, h)
		}
	}
	return all
}

// Unlabelled tells of a history that cannot be found because its label is damaged, if there is one.
func (s *Store) Unlabelled() error {
	for _, h := range s.all() {
		if h.unread != nil && len(h.Addresses) == 0 && len(h.shards()) > 0 {
			return fmt.Errorf("%s does not say whose history it is: %w; mend that file, or delete its folder",
				filepath.Join(h.dir, labelFile), h.unread)
		}
	}
	return nil
}

// reached is when one of the addresses last led to the cluster, or zero.
func (l Label) reached(addresses []string) (last time.Time) {
	for _, address := range addresses {
		if at := l.Addresses[address]; at.After(last) {
			last = at
		}
	}
	return last
}

// At finds the history of the cluster to which one of the addresses last led, or nil.
func (s *Store) At(addresses []string) *History { return lastAt(s.all(), addresses) }

func lastAt(all []*History, addresses []string) (found *History) {
	var last time.Time
	for _, h := range all {
		if at := h.reached(addresses); at.After(last) {
			found, last = h, at
		}
	}
	return found
}

// mayBe reports whether a reading can be of the label's cluster. One address can lead to another each day,
// as a tunnel's does.
func (l Label) mayBe(s *cluster.Snapshot) bool {
	if !cluster.MayBeNodesOf(slices.Collect(maps.Keys(l.Nodes)), s.NodeNames()) {
		return false
	} else if l.ID != "" && s.ClusterID != "" {
		return l.ID == s.ClusterID
	}
	return len(l.Nodes) > 0 && len(s.Nodes) > 0 || l.Name == s.Overview.ClusterName
}

// Of finds the history of a cluster that has answered, or nil. For a new address it takes proof, since two
// clusters can have the same id, name and nodes' names.
func (s *Store) Of(reading *cluster.Snapshot, addresses []string) *History {
	likely := slices.DeleteFunc(s.all(), func(h *History) bool { return !h.mayBe(reading) })
	last := lastAt(likely, addresses)
	if last != nil && (len(likely) == 1 || last.sharesNode(reading)) {
		return last
	}
	for _, h := range likely {
		if h.sharesNode(reading) {
			return h
		}
	}
	return last
}

// sharesNode reports whether a node runs as the very process that was last recorded.
func (h *History) sharesNode(reading *cluster.Snapshot) bool {
	last, err := h.Moment(h.Last())
	return slices.ContainsFunc(reading.Nodes, func(n cluster.Node) bool {
		if err != nil { // its first moment is yet to be written
			return n.Process != "" && h.Nodes[n.Name] == n.Process
		}
		then, _ := last.Node(n.Name)
		one, other := *reading, *last
		one.Nodes, other.Nodes = []cluster.Node{n}, []cluster.Node{then}
		other.TakenAt = last.Readings[cluster.PartNodes].At // an uptime stands still while nothing answers
		return one.SameCluster(&other) && (n.Uptime.Known && then.Uptime.Known || reading.Overview.StatisticsOff)
	})
}

// Claim finds or makes the history of a cluster that has answered, and brings its label up to date.
// Limits that are set replace those that it has.
func (s *Store) Claim(reading *cluster.Snapshot, addresses []string, limits Limits) (*History, error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, unwritable(err)
	}
	unlock, err := lock(s.dir)
	if err != nil {
		return nil, err
	}
	defer unlock()
	h := s.Of(reading, addresses)
	if h == nil {
		h = &History{dir: filepath.Join(s.dir, strings.ToLower(rand.Text()[:10])), Label: Label{Version: formatVersion}}
	}
	if err := h.tooNew(); err != nil {
		return nil, err
	}
	h.ID, h.Name, h.Limits = cmp.Or(reading.ClusterID, h.ID), reading.Overview.ClusterName, limits.Or(h.Limits)
	if len(reading.Nodes) > 0 {
		h.Nodes = map[string]string{}
	}
	for _, n := range reading.Nodes {
		h.Nodes[n.Name] = n.Process
	}
	if h.Addresses == nil {
		h.Addresses = map[string]time.Time{}
	}
	for _, address := range addresses {
		h.Addresses[address] = time.Now()
	}
	if err := os.MkdirAll(h.dir, 0o700); err != nil {
		return nil, unwritable(err)
	}
	if err := writeJSON(filepath.Join(h.dir, labelFile), h.Label); err != nil {
		_ = os.Remove(h.dir) // if it is empty, since each attempt makes another
		return nil, err
	}
	return h, nil
}

const lookedFile = "looked.json"

// Looked is when a console last showed the cluster, or zero.
func (h *History) Looked() (at time.Time) {
	_ = readJSON(filepath.Join(h.dir, lookedFile), &at)
	return at
}

func (h *History) SetLooked(at time.Time) error {
	return writeJSON(filepath.Join(h.dir, lookedFile), at)
}

// errBusy says that another warren was changing the history just then.
var errBusy = errors.New("another warren is using the history")

// lock waits only briefly, since the holder may have been stopped.
func lock(dir string) (unlock func(), err error) {
	held := flock.New(filepath.Join(dir, "lock"), flock.SetPermissions(0o600))
	for range 50 {
		if got, err := held.TryLock(); err != nil {
			return nil, unwritable(err)
		} else if got {
			return func() { _ = held.Close() }, nil
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil, errBusy
}

func readJSON(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

func writeJSON(path string, value any) error {
	return unwritable(renameio.WriteFile(path, encodeLine(value), 0o600, renameio.WithTempDir(filepath.Dir(path))))
}

func unwritable(err error) error {
	if err == nil {
		return nil
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("%w in %s", cause.Err, filepath.Dir(cause.Path))
	}
	return fmt.Errorf("cannot write the history: %w; free some space, or set XDG_STATE_HOME", err)
}
