package cluster

import "time"

// Sample is one figure at one moment, in Unix milliseconds to keep long histories small.
type Sample struct {
	At    int64 `json:"at"`
	Value int64 `json:"value"`
}

// Trend is a short history, oldest first.
type Trend []Sample

// rateWindow is how far back a rate looks: several statistics intervals.
const rateWindow = time.Minute

// Rate is the change a second over the last minute, by least squares. It is unknown under three samples.
func (t Trend) Rate() Opt[float64] {
	const fewest = 3
	for len(t) > fewest && t[len(t)-1].At-t[0].At > rateWindow.Milliseconds() {
		t = t[1:]
	}
	var sumX, sumY, sumXY, sumXX float64
	for _, s := range t {
		x, y := float64(s.At-t[0].At)/1000, float64(s.Value-t[0].Value)
		sumX, sumY, sumXY, sumXX = sumX+x, sumY+y, sumXY+x*y, sumXX+x*x
	}
	n := float64(len(t))
	spread := n*sumXX - sumX*sumX
	if len(t) < fewest || spread == 0 {
		return Opt[float64]{}
	}
	return Known((n*sumXY - sumX*sumY) / spread)
}

// Until is how long the figure takes to reach target at its present rate; unknown if it never will.
func (t Trend) Until(target int64) Opt[time.Duration] {
	rate := t.Rate()
	if !rate.Known || rate.Value == 0 {
		return Opt[time.Duration]{}
	}
	const tenYears = 10 * 365 * 24 * 3600
	seconds := float64(target-t[len(t)-1].Value) / rate.Value
	if seconds < 0 || seconds > tenYears {
		return Opt[time.Duration]{}
	}
	return Known(time.Duration(seconds * float64(time.Second)))
}
