package cluster

import "time"

// TrafficSpan is how far back a Traffic's history reaches at most.
const TrafficSpan = 15 * time.Minute

// Traffic is the whole cluster's load, which PartTraffic reads. In is messages published a second,
// and Out those delivered or got. The broker's statistics leave out streams' own protocol, and on
// 4.x AMQP 1.0 and MQTT.
type Traffic struct {
	In          Opt[float64] `json:"in"`
	Out         Opt[float64] `json:"out"`
	Connections Opt[int64]   `json:"connections"`
	Opened      Opt[float64] `json:"opened"` // connections a second
	Consumers   Opt[int64]   `json:"consumers"`
	Messages    Opt[int64]   `json:"messages"`
	// History is oldest first, and has nothing for a time without data.
	History []TrafficSample `json:"history,omitempty"`
}

// TrafficSample is the mean rates between two moments, in Unix milliseconds.
type TrafficSample struct {
	From int64   `json:"from"`
	To   int64   `json:"to"`
	In   float64 `json:"in"`
	Out  float64 `json:"out"`
}

// Rates are a queue's messages in and out a second, and its consumers. Look them up in Snapshot.Rates,
// where a queue that was not read has the zero value: all unknown.
type Rates struct {
	In, Out   Opt[float64]
	Consumers Opt[int64]
	ReadAt    int64 // in Unix milliseconds
}

// KeepsRates reports whether the broker is known to measure rates. It then omits only a counter that has never moved.
func (o Overview) KeepsRates() bool { return o.RatesMode != "" && o.RatesMode != "none" }

// Settled makes a rate that the broker omitted 0, where that is what it means: the queue has
// statistics, and is not a stream, whose own protocol goes uncounted.
func (r Rates) Settled(s *Snapshot, id QueueID) Rates {
	q, listed := s.Queue(id)
	switch {
	case listed && !q.Reports():
		return Rates{ReadAt: r.ReadAt}
	case listed && q.Type != Stream && r.Consumers.Known && s.Overview.KeepsRates():
		r.In, r.Out = Known(r.In.Value), Known(r.Out.Value)
	}
	return r
}
