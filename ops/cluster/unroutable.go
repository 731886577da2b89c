package cluster

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/slice"
)

// Unroutable is what a vhost's clients are publishing to no queue. The broker counts it by vhost and by
// channel, not by exchange, and does not keep the keys.
type Unroutable struct {
	Vhost string `json:"vhost"`
	// Dropped and Returned are messages a second. A mandatory one is returned to its publisher.
	Dropped  float64 `json:"dropped"`
	Returned float64 `json:"returned"`
	// Exchanges are where it is likely to happen, the largest share first.
	Exchanges []Leak `json:"exchanges,omitempty"`
	// Clients are the open connections that publish such messages, the likeliest first.
	Clients []UnroutableClient `json:"clients,omitempty"`
	// Traced is when Exchanges and Clients were found.
	Traced time.Time `json:"traced,omitzero"`

	// mixed is set if expected leaks were taken out, whose Clients cannot be told from the others.
	mixed bool
}

func (u Unroutable) Rate() float64 { return u.Dropped + u.Returned }

// Leak is one exchange's share of a vhost's unroutable messages.
type Leak struct {
	Exchange string  `json:"exchange"`
	Type     string  `json:"type"`
	Share    float64 `json:"share"`
	// Or are the other exchanges that would fit the figures as well.
	Or []string `json:"or,omitempty"`
}

type UnroutableClient struct {
	Connection string  `json:"connection"`
	Name       string  `json:"name,omitempty"` // the one that it gave itself
	User       string  `json:"user"`
	PeerHost   string  `json:"peer_host,omitempty"`
	Rate       float64 `json:"rate"`
	// Answers is true if it loses one message for each that it is given, as a server of calls would.
	Answers bool `json:"answers,omitzero"`
}

// String is "billing (app at 10.0.0.7)".
func (c UnroutableClient) String() string {
	who := c.User
	if c.PeerHost != "" {
		who += " at " + c.PeerHost
	}
	if c.Name != "" && who != PluginUser {
		return c.Name + " (" + who + ")"
	}
	return cmp.Or(c.Name, who)
}

// UnroutableSteps is for how many of the broker's samples an unroutable message counts as recent.
const UnroutableSteps = 3

// UnroutableRate is the messages a second by which a running total is rising, and 0 if it has stopped
// or has counted only a stray message or two.
func UnroutableRate(total Trend) float64 {
	const strays = 2
	if total.Gain(UnroutableSteps) == 0 || total.Gain(len(total)) <= strays {
		return 0
	}
	var rises []int
	for i := 1; i < len(total); i++ {
		if total[i].Value > total[i-1].Value {
			rises = append(rises, i)
		}
	}
	// From one rise to another, since the first is of a part of its step.
	rises = rises[max(len(rises)-UnroutableSteps-1, 0):]
	last := rises[len(rises)-1]
	first := min(rises[0], last-1)
	return float64(total[:last+1].Gain(last-first)) * 1000 / float64(total[last].At-total[first].At)
}

// Throughput is the messages that were published to an exchange in some time, and the copies that queues got of them.
type Throughput struct {
	Exchange, Type string
	In, Out        int64
}

// noise is how far In and Out can differ only because they are not sampled at quite the same moment.
const noise = 0.05

func (x Throughput) copies() float64 { return float64(x.Out) / float64(x.In) }

// doubt is lowest for the likeliest to have lost messages.
func (x Throughput) doubt() int {
	switch copies := x.copies(); {
	case copies >= 1-noise && math.Abs(copies-math.Round(copies)) <= noise: // each message has as many copies
		return 2
	case Leak{Exchange: x.Exchange, Type: x.Type}.Expected():
		return 0
	}
	return 1
}

// FindLeaks says which exchanges lost the messages, out of their throughput in the same time. One that put out fewer
// than it took has lost at least the difference. But copies for several queues can hide a loss, so the rest goes to
// an exchange that is busy enough, and of which mayLose is true, given the copies that its other messages would need.
func FindLeaks(lost int64, exchanges []Throughput, mayLose func(exchange string, copies float64) bool) (leaks []Leak) {
	shown, total := map[string]float64{}, float64(lost)
	left := total
	exchanges = slice.Filter(exchanges, func(x Throughput) bool { return x.In > 0 })
	// The clearest cases first, so that a burst that is counted in but not yet out takes no blame from them.
	slices.SortStableFunc(exchanges, func(a, b Throughput) int {
		return cmp.Or(cmp.Compare(a.copies(), b.copies()), cmp.Compare(a.doubt(), b.doubt()))
	})
	for _, x := range exchanges {
		if gap := float64(x.In - x.Out); x.copies() < 1-noise && gap <= 2*total && left > 0 {
			shown[x.Exchange], left = min(gap, left), left-gap
		}
	}
	var fitting []Throughput
	for _, x := range exchanges {
		if left > 2*noise*total && float64(x.In)-shown[x.Exchange] >= left*(1-4*noise) {
			fitting = append(fitting, x)
		}
	}
	fitting = slices.DeleteFunc(fitting, func(x Throughput) bool {
		routed := max(float64(x.In)-shown[x.Exchange]-left, 1)
		return !mayLose(x.Exchange, float64(x.Out)/routed/(1+4*noise))
	})
	// The vhost's and the exchanges' samples are not of quite the same time, which can leave a rest that is nobody's.
	if len(shown) > 0 && left > 0 && (len(fitting) == 0 || left < total/3) {
		fitting, total = nil, total-left
	}
	slices.SortStableFunc(fitting, func(a, b Throughput) int {
		return cmp.Or(cmp.Compare(shown[b.Exchange], shown[a.Exchange]), a.doubt()-b.doubt(), cmp.Compare(a.In, b.In))
	})
	for _, x := range exchanges {
		leak := Leak{Exchange: x.Exchange, Type: x.Type, Share: shown[x.Exchange] / total}
		if len(fitting) > 0 && x == fitting[0] {
			leak.Share += left / total
			for _, other := range fitting[1:min(len(fitting), 4)] {
				if shown[x.Exchange] == 0 {
					leak.Or = append(leak.Or, other.Exchange)
				}
			}
		}
		if leak.Share > 0 {
			leaks = append(leaks, leak)
		}
	}
	slices.SortStableFunc(leaks, func(a, b Leak) int { return cmp.Compare(b.Share, a.Share) })
	return leaks
}

// Expected reports whether the exchange is counted as losing messages when all is well: one for broadcasts, which
// often have no listener, or a delayed one, for each message that it keeps until later.
func (l Leak) Expected() bool {
	return l.Exchange == "celeryev" || strings.HasSuffix(l.Exchange, ".pidbox") ||
		strings.HasPrefix(l.Exchange, "amq.rabbitmq.") || l.Type == DelayedExchange
}

// Unexpected is what remains without the expected leaks, and false if nothing does.
func (u Unroutable) Unexpected() (Unroutable, bool) {
	const least = 0.1
	rest, share, found := u, 1.0, 0.0
	rest.Exchanges = nil
	for _, leak := range u.Exchanges {
		if leak.Expected() {
			share, rest.mixed = share-leak.Share, true
		} else {
			rest.Exchanges, found = append(rest.Exchanges, leak), found+leak.Share
		}
	}
	share = max(share, found)
	for i := range rest.Exchanges {
		rest.Exchanges[i].Share /= share
	}
	rest.Returned = min(u.Returned, share*u.Rate()) // broadcasts are not mandatory
	rest.Dropped = share*u.Rate() - rest.Returned
	return rest, found > 0 || share > least
}

// MayBeReplies reports whether these look like answers by direct reply-to, which arrive, and which
// before 4.2 are counted as dropped.
func (u Unroutable) MayBeReplies(v Version) bool {
	return v.before(4, 2) && len(u.Exchanges) == 1 && u.Exchanges[0].Exchange == "" && len(u.Clients) > 0 &&
		!slices.ContainsFunc(u.Clients, func(c UnroutableClient) bool { return !c.Answers })
}

// UnroutableAt gives the unroutable messages of a vhost, and an exchange's share, if it is suspected of any.
func (s *Snapshot) UnroutableAt(vhost, exchange string) (Unroutable, Leak, bool) {
	for _, u := range s.Unroutable {
		for _, leak := range u.Exchanges {
			if u.Vhost == vhost && leak.Exchange == exchange {
				return u, leak, true
			}
		}
	}
	return Unroutable{}, Leak{}, false
}
