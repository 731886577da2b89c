package cluster

import (
	"cmp"
	"slices"
	"time"
)

// The kinds of event that are no risks. A risk's event has the risk's Kind.
const (
	// Gap is a time of which nothing was recorded.
	Gap = "gap"
	// Run is a run of warren's.
	Run = "run"

	NodeRestarted  = "node-restarted"
	NodeUpgraded   = "node-upgraded"
	NodeJoined     = "node-joined"
	NodeLeft       = "node-left"
	LeadersMoved   = "leaders-moved"
	MembersChanged = "members-changed"
	ConsumersGone  = "consumers-gone"
	ConsumersBack  = "consumers-back"
)

// Event is a risk from its beginning to its end, or a change, which ends as it starts.
type Event struct {
	ID string `json:"id"`
	// Start is when it was first seen. End is unknown while it lasts.
	Start    time.Time      `json:"start"`
	End      Opt[time.Time] `json:"end"`
	Kind     string         `json:"kind"`
	Severity Severity       `json:"severity"`
	Subject  string         `json:"subject"`
	Summary  string         `json:"summary"`

	// After is the last reading without it, where that may be long before Start.
	After time.Time `json:"after,omitzero"`
	// Risk is the Key of the risk that it is, if any.
	Risk string `json:"risk,omitempty"`
	Node string `json:"node,omitempty"`
	// Queues are those that it bears on, sorted.
	Queues  []QueueID `json:"queues,omitempty"`
	Changes []Change  `json:"changes,omitempty"`
	// By is who did it, where that is known, and Run the id of a run in their journal.
	By  string `json:"by,omitempty"`
	Run string `json:"run,omitempty"`
	// StartUnseen is set if it may have begun while nothing was recorded, and EndUnseen if it may have ended so.
	StartUnseen bool `json:"start_unseen,omitzero"`
	EndUnseen   bool `json:"end_unseen,omitzero"`
	// Paused is set for a risk that went and soon came back.
	Paused bool `json:"on_and_off,omitzero"`
}

// Change is one thing before and after. Either is empty where it did not exist.
type Change struct {
	Subject string `json:"subject"`
	Before  string `json:"before"`
	After   string `json:"after"`
}

// Lasts reports whether it is known to be going on.
func (e *Event) Lasts() bool { return !e.End.Known && !e.EndUnseen }

// Trouble reports whether it is a risk that calls for someone.
func (e *Event) Trouble() bool { return e.Risk != "" && e.Severity != Notice }

func (e *Event) BearsOn(id QueueID) bool {
	_, found := slices.BinarySearchFunc(e.Queues, id, QueueID.Compare)
	return found
}

// Timeline is events in the order of their starts.
type Timeline []Event

// Sort keeps events that began together in the order in which they were found.
func (t Timeline) Sort() {
	slices.SortFunc(t, func(a, b Event) int { return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.ID, b.ID)) })
}

// AsOf is the timeline as it stood at a moment.
func (t Timeline) AsOf(moment time.Time) Timeline {
	then := Timeline{}
	for _, e := range t {
		if e.Start.After(moment) || e.Kind == Gap && e.Start.Equal(moment) {
			continue
		}
		if e.End.Value.After(moment) || e.EndUnseen && e.End.Value.Equal(moment) {
			e.End, e.EndUnseen = Opt[time.Time]{}, false
		}
		then = append(then, e)
	}
	return then
}

// Since leaves out what had ended before a moment.
func (t Timeline) Since(moment time.Time) (later Timeline) {
	for _, e := range t {
		if !e.End.Known || !e.End.Value.Before(moment) {
			later = append(later, e)
		}
	}
	return later
}

// Began finds the event with which a queue's present risk began, or nil.
func (t Timeline) Began(key string, id QueueID) *Event {
	for i := len(t) - 1; i >= 0; i-- {
		if e := &t[i]; e.Risk == key && e.Lasts() && e.BearsOn(id) {
			return e
		}
	}
	return nil
}

// date tells each risk since when it is.
func (t Timeline) date(risks []Risk) {
	first := map[string]*Event{}
	for i := range t {
		if e := &t[i]; e.Risk != "" && e.Lasts() && first[e.Risk] == nil {
			first[e.Risk] = e
		}
	}
	for i := 0; i < len(risks) && len(first) > 0; i++ {
		if e := first[risks[i].Key()]; e != nil {
			risks[i].Since, risks[i].SinceUnseen = e.Start, e.StartUnseen
		}
	}
}
