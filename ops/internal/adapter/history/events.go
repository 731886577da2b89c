package history

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"os"
	"slices"

	"github.com/warren/warren/ops/cluster"
)

// The log of events has a line of JSON whenever one begins or changes. The last line with an id stands.

// Events follows the events of a History, and reads again only what has grown.
type Events struct {
	history *History
	byID    map[string]cluster.Event
	// sizes are those at which each shard was read.
	sizes map[int64]int64
}

func (h *History) Events() *Events { return &Events{history: h, byID: map[string]cluster.Event{}} }

// Read reports whether there is anything new.
func (e *Events) Read() (changed bool, err error) {
	if err := e.history.tooNew(); err != nil {
		return false, err
	}
	shards, sizes, lines := e.history.shards(), map[int64]int64{}, map[string][]byte{}
	for _, shard := range shards {
		path := e.history.path(shard, eventsLog)
		if info, err := os.Stat(path); err == nil {
			sizes[shard] = info.Size()
		}
		if sizes[shard] == e.sizes[shard] {
			continue
		}
		log, err := openLog(path, math.MaxInt64)
		if err != nil {
			return false, err
		}
		err = log.each(func(_ int64, record []byte) error {
			for line := range bytes.Lines(record) {
				id, _, _ := bytes.Cut(line, []byte(","))
				lines[string(id)] = line
			}
			return nil
		})
		if err != nil {
			return false, unreadable(err)
		}
	}
	for _, line := range lines {
		var event cluster.Event
		if err := json.Unmarshal(line, &event); err != nil {
			return false, unreadable(err)
		}
		e.byID[event.ID] = event
	}
	e.sizes = sizes
	before := len(e.byID)
	maps.DeleteFunc(e.byID, func(_ string, event cluster.Event) bool {
		return len(shards) == 0 || event.End.Known && event.End.Value.UnixMilli() < shards[0]
	})
	return len(lines) > 0 || len(e.byID) < before, nil
}

// All are the events as they were last read.
func (e *Events) All() cluster.Timeline {
	all := cluster.Timeline(slices.Collect(maps.Values(e.byID)))
	all.Sort()
	return all
}
