package steps

import "time"

// Retention is the clock that must run out before something that is idle may be deleted. It is kept in a record.
type Retention struct {
	// Since is when it was first seen empty and unused. It is zero until then.
	Since time.Time `json:"since"`
	// Published is a counter that must stand still meanwhile, where there is one.
	Published int64         `json:"published"`
	Period    time.Duration `json:"retention"`
}

// SeenIdle starts the clock, or starts it afresh if the counter has moved.
func (r Retention) SeenIdle(now time.Time, published int64) Retention {
	if r.Since.IsZero() || r.Published != published {
		r.Since, r.Published = now, published
	}
	return r
}

// Left is how long it must still be kept, if it stays idle.
func (r Retention) Left(now time.Time) time.Duration {
	if r.Since.IsZero() {
		return r.Period
	}
	return max(r.Since.Add(r.Period).Sub(now), 0)
}
