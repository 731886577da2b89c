package history

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The logs of a shard. Its name is the time of its first moment, in Unix milliseconds.
const (
	stateLog   = ".state"
	figuresLog = ".figures"
	eventsLog  = ".events"
)

var logs = []string{stateLog, figuresLog, eventsLog}

func (h *History) path(shard int64, log string) string {
	return filepath.Join(h.dir, strconv.FormatInt(shard, 10)+log)
}

// shards are the oldest first.
func (h *History) shards() (shards []int64) {
	entries, _ := os.ReadDir(h.dir)
	for _, entry := range entries {
		name, log, _ := strings.Cut(entry.Name(), ".")
		if start, err := strconv.ParseInt(name, 10, 64); err == nil && slices.Contains(logs, "."+log) {
			shards = append(shards, start)
		}
	}
	slices.Sort(shards)
	return slices.Compact(shards)
}

// lastOf is the last time that a shard tells of. One has later moments only if the clock was set back.
func lastOf(shards []int64, i int) int64 {
	if i+1 < len(shards) {
		return shards[i+1] - 1
	}
	return math.MaxInt64
}

// stat gives a shard's size, and when it was last written to.
func (h *History) stat(shard int64) (size int64, written time.Time) {
	for _, log := range logs {
		if info, err := os.Stat(h.path(shard, log)); err == nil {
			if size += info.Size(); info.ModTime().After(written) {
				written = info.ModTime()
			}
		}
	}
	return size, written
}

func (h *History) remove(shard int64) {
	for _, log := range logs {
		_ = os.Remove(h.path(shard, log)) // the next pruning tries again
	}
}

// Size is what the history takes on disk.
func (h *History) Size() (total int64) {
	for _, shard := range h.shards() {
		size, _ := h.stat(shard)
		total += size
	}
	return total
}

// limits are read anew, since a warren that does not record may have set them.
func (h *History) limits() Limits {
	var label Label
	_ = readJSON(filepath.Join(h.dir, labelFile), &label)
	return label.Limits.Or(h.Limits).Or(DefaultLimits)
}

// prune deletes the shards that are too old, and the oldest until those that stay leave room for more bytes.
// The shard that is being written stays.
func (h *History) prune(now time.Time, limits Limits, current, more int64) {
	shards, total, end := h.shards(), more, now
	for _, shard := range slices.Backward(shards) {
		size, written := h.stat(shard)
		if written.Before(end) {
			end = written
		}
		if total += size; shard != current && (total > limits.MaxSize || now.Sub(end) > limits.Keep) {
			h.remove(shard)
		}
		if start := time.UnixMilli(shard); start.Before(now) {
			end = start
		}
	}
}

// Expire holds every history to its limits, also those that nobody records any more.
func (s *Store) Expire(now time.Time) {
	for _, h := range s.all() {
		if unlock, err := lock(h.dir); err == nil {
			if _, alive := h.recorder(now); h.tooNew() == nil && !alive {
				h.prune(now, h.limits(), 0, 0)
			}
			unlock()
		}
	}
}
