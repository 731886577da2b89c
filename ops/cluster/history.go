package cluster

import (
	"time"

	"github.com/warren/warren/ops/slice"
)

// The broker keeps samples of its figures. This much of them is asked for.
const (
	HistorySpan = time.Minute
	HistoryStep = 5 * time.Second
)

// History is the broker's own samples of a queue or a channel over the last
// HistorySpan. A series is empty until its figure first moves, and reads 0
// for the time before that.
type History struct {
	// Ready and Unacked are levels, of a queue only.
	Ready   Trend `json:"ready,omitempty"`
	Unacked Trend `json:"unacked,omitempty"`
	// Messages are those two and the held ones together.
	Messages Trend `json:"messages,omitempty"`
	// The rest are running totals. Delivered includes redeliveries, gets and AutoAcked.
	Published   Trend `json:"published,omitempty"`
	Delivered   Trend `json:"delivered,omitempty"`
	Redelivered Trend `json:"redelivered,omitempty"`
	Acked       Trend `json:"acked,omitempty"`
	AutoAcked   Trend `json:"auto_acked,omitempty"`
	// Polled are the calls of basic.get, answered or not.
	Polled Trend `json:"polled,omitempty"`
	// DeliveredEarlier is Delivered over the last hour, by the minute. It is read only where messages are held.
	DeliveredEarlier Trend `json:"delivered_earlier,omitempty"`
}

// After is the history with the samples of an earlier one before its own.
func (h History) After(earlier History) History {
	join := func(own *Trend, before Trend) {
		if len(*own) > 0 {
			*own = append(slice.Filter(before, func(s Sample) bool { return s.At < (*own)[0].At }), *own...)
		}
	}
	join(&h.Ready, earlier.Ready)
	join(&h.Unacked, earlier.Unacked)
	join(&h.Messages, earlier.Messages)
	join(&h.Published, earlier.Published)
	join(&h.Delivered, earlier.Delivered)
	join(&h.Redelivered, earlier.Redelivered)
	join(&h.Acked, earlier.Acked)
	join(&h.AutoAcked, earlier.AutoAcked)
	join(&h.Polled, earlier.Polled)
	return h
}
