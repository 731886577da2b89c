package cluster

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// ChurnKind is what keeps coming and going. It is the Kind of its risk too.
type ChurnKind string

const (
	ConnectionChurn ChurnKind = "connection-churn"
	ChannelChurn    ChurnKind = "channel-churn"
	QueueChurn      ChurnKind = "queue-churn"
	FailingLogins   ChurnKind = "failing-logins"
)

// churnFloors are the rates, a second, from which each kind is worth a warning.
var churnFloors = map[ChurnKind]float64{ConnectionChurn: 1.5, FailingLogins: 1.5, ChannelChurn: 50, QueueChurn: 10}

// Churn is the whole cluster's turnover, from the broker's samples of the last minute.
type Churn struct {
	// Rates are a second, one for each HistoryStep and oldest first. Those of FailingLogins
	// are of the connections that ended before they were open, a load balancer's probes included.
	Rates map[ChurnKind][]float64 `json:"rates"`
	// Open are how many connections, channels and queues there are.
	Open map[ChurnKind]int64 `json:"open"`
}

// Rate is known while the churn has been above its floor for three of the last four steps, which a wave is not.
func (c Churn) Rate(kind ChurnKind) Opt[float64] {
	const steps, needed = 4, 3
	rates := c.Rates[kind]
	busy := slice.Filter(rates[max(len(rates)-steps, 0):], func(rate float64) bool { return rate >= churnFloors[kind] })
	if len(busy) < needed {
		return Opt[float64]{}
	}
	slices.Sort(busy)
	return Known(busy[len(busy)/2])
}

// Sustained lists the kinds whose Rate is known.
func (c Churn) Sustained() []ChurnKind {
	return slice.Filter(slice.Keys(churnFloors), func(kind ChurnKind) bool { return c.Rate(kind).Known })
}

// replacesAll reports whether the last minute has replaced all that are open twice over, which a deploy does not.
func (c Churn) replacesAll(kind ChurnKind) bool {
	var replaced float64
	for _, rate := range c.Rates[kind] {
		replaced += rate * HistoryStep.Seconds()
	}
	return replaced >= 2*float64(c.Open[kind])
}

// ChurnLook is what a few seconds' watching has shown of one kind of churn.
type ChurnLook struct {
	At      time.Time `json:"at"`
	Seconds float64   `json:"seconds"`
	// Counted is true if nothing went unseen. Otherwise Churners are the few that were caught.
	Counted bool `json:"counted,omitzero"`
	// Churners are the worst first.
	Churners []Churner `json:"churners,omitempty"`
}

// Churner is what one user did during a look. Without a User it is what warren and links did, or nobody known.
type Churner struct {
	User string `json:"user"`
	// Hosts are the busiest first. Name is the one that it gave a connection, or a queue's.
	Hosts []string `json:"hosts,omitempty"`
	Name  string   `json:"name,omitempty"`
	// Opened is how many it opened, and Brief how many of those ended during the look. A refused login is both.
	Opened int `json:"opened"`
	Brief  int `json:"brief"`
	// Excused is set for warren's own and for those of shovels and federation, which have risks of their own.
	Excused bool `json:"excused,omitzero"`
}

func churnRisks(s *Snapshot) (risks []Risk) {
	for _, kind := range s.Churn.Sustained() {
		if look, looked := s.ChurnLooks[kind]; looked && s.Readings[PartChurn].Error == "" {
			risks = append(risks, judgeChurn(s, kind, look)...)
		}
	}
	return risks
}

// judgeChurn has a risk for each of the few users who churn, or else one that names nobody.
func judgeChurn(s *Snapshot, kind ChurnKind, look ChurnLook) (risks []Risk) {
	const named, convincing = 3, 3
	rate, floor := s.Churn.Rate(kind).Value, churnFloors[kind]
	// Without the monitoring tag, the broker counts only the user's own as open.
	evident := kind == FailingLogins || s.Churn.replacesAll(kind) && !s.SeesOnlyOwn()
	count := func(c Churner) int {
		if evident {
			return c.Opened
		}
		return c.Brief
	}
	churners := slice.Filter(look.Churners, func(c Churner) bool { return count(c) > 0 })
	slices.SortStableFunc(churners, func(a, b Churner) int { return count(b) - count(a) })
	if look.Counted {
		for _, c := range churners {
			own := float64(count(c)) / look.Seconds
			if own >= rate*2/3 && own >= floor { // a short look is the less exact of the two
				own = rate
			}
			if !c.Excused && own >= floor && len(risks) < named {
				risks = append(risks, churnRisk(kind, Warning, own, c))
			}
		}
		return risks
	}

	var lasting float64 // new connections a second that stayed
	for _, c := range look.Churners {
		lasting += float64(c.Opened-c.Brief) / look.Seconds
	}
	running, _ := s.Announcements(s.TakenAt)
	retries := retriesOfLinks(s)
	if retries > 0 { // they are the easiest to catch, and are taken off the rate
		churners = slice.Filter(churners, func(c Churner) bool { return !c.Excused })
	}
	switch {
	case rate-retries < floor, len(churners) > 0 && churners[0].Excused:
	case len(churners) > 0 && (evident || count(churners[0]) >= convincing || lasting < rate/4):
		for i, c := range churners[:min(len(churners), named)] {
			if i == 0 || !c.Excused && count(c) >= convincing {
				risk := churnRisk(kind, Warning, rate, c)
				risk.Remedy += fmt.Sprintf(" The rate is the whole cluster's; warren caught %d of this user's.", count(c))
				risks = append(risks, risk)
			}
		}
	case len(running) > 0: // a run of warren's opens connections, and replaces queues
	case evident:
		return []Risk{churnRisk(kind, Warning, rate, Churner{})}
	case lasting < rate/2: // many clients that each come and go now and then add up to the same figures
		return []Risk{churnRisk(kind, Notice, rate, Churner{})}
	}
	return risks
}

// retriesOfLinks is about how many connections a second the links that are down may make.
func retriesOfLinks(s *Snapshot) (rate float64) {
	for _, l := range s.Links() {
		if delay := l.ReconnectDelay.Or(1); l.Down && delay > 0 {
			rate += 1 / float64(delay)
		}
	}
	return rate
}

var churnWords = map[ChurnKind]struct{ headline, does, happens, remedy string }{
	ConnectionChurn: {
		"connection churn", "keeps reconnecting", "connections a second open and close",
		"Have it keep one connection open. If it is the broker that closes them, the node's log says why.",
	},
	ChannelChurn: {
		"channel churn", "keeps opening channels", "channels a second open and close",
		"Have it keep its channels open. If an error closes them, the node's log names it.",
	},
	QueueChurn: {
		"queue churn", "keeps making queues", "queues a second are made and deleted",
		"Have it keep its queues, and use direct reply-to for answers.",
	},
	FailingLogins: {
		"failing logins", "cannot log in", "logins a second are refused",
		"Correct its password or its user, or stop it. The node's log has the reason.",
	},
}

func churnRisk(kind ChurnKind, severity Severity, rate float64, by Churner) Risk {
	words := churnWords[kind]
	risk := Risk{
		Kind: string(kind), Severity: severity, Headline: words.headline, Remedy: words.remedy,
		Summary: text.Number(int64(math.Round(rate))) + " " + words.happens,
	}
	if by.User == "" {
		how := "With a node command, warren names it."
		if kind == ConnectionChurn || kind == FailingLogins {
			how = "With a node command warren names it, as it does after " +
				"`rabbitmq-diagnostics enable_auth_attempt_source_tracking` on each node. The nodes' logs have each login too."
		}
		risk.Remedy = "The client was not found. " + how
		return risk
	}
	who := "User " + by.User
	if len(by.Hosts) > 0 {
		who += " from " + text.List(by.Hosts, 2)
	}
	risk.Subject, risk.Summary = Subject{Kind: "user", Name: by.User}, who+" "+words.does+": "+risk.Summary
	if by.Name != "" {
		risk.Remedy = fmt.Sprintf("One of its %ss is named %q. %s", strings.TrimSuffix(string(kind), "-churn"), by.Name,
			risk.Remedy)
	}
	return risk
}
