package dr

import (
	"cmp"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

// Status is the state of one vhost's pair. It holds no password.
type Status struct {
	observed plan.Observation

	Vhost string `json:"vhost"`
	// Ready is true when the standby could take over.
	Ready bool `json:"ready"`
	Outlook
	// Watcher is nil if none has run.
	Watcher *WatcherStatus `json:"watcher"`
	// Phase is empty for a pair that only an operator's shovels make.
	Phase   Phase        `json:"phase,omitempty"`
	Since   time.Time    `json:"since,omitzero"`
	By      string       `json:"by,omitempty"`
	Primary SiteStatus   `json:"primary"`
	Standby SiteStatus   `json:"standby"`
	Links   []LinkStatus `json:"links"`
	Checks  []plan.Check `json:"checks"`
	Aside   []AsideQueue `json:"set_aside,omitempty"`

	shortfalls map[cluster.QueueID]shortfall
}

type SiteStatus struct {
	Name      string          `json:"name"`
	Target    string          `json:"target"`
	Reachable bool            `json:"reachable"`
	Version   cluster.Version `json:"version"`
	Nodes     int             `json:"nodes"`
	Running   int             `json:"running"`
	// Clients are the applications' connections to the vhost.
	Clients cluster.Opt[int64] `json:"clients"`
	Fenced  []string           `json:"fenced"`

	readOnly bool
}

// Flow is what a link is seen to do, whatever state its shovel claims.
type Flow string

const (
	Flowing  Flow = "flowing"
	Idle     Flow = "idle"    // running, with nothing to carry
	Stalled  Flow = "stalled" // running, while messages wait and none leaves
	Blocked  Flow = "blocked" // connected, to a standby that has an alarm
	Starved  Flow = "starved" // its source on the primary has no leader or no majority
	Down     Flow = "down"
	NoShovel Flow = "missing" // a protected queue has no shovel
	Unseen   Flow = "unknown" // running, and its source cannot be read
)

// LinkStatus is one queue's way to the standby.
type LinkStatus struct {
	Queue   string   `json:"queue"`
	Shovel  string   `json:"shovel,omitempty"`
	Managed bool     `json:"managed"` // made by warren
	Mode    Mode     `json:"mode"`
	Source  string   `json:"source,omitempty"`
	From    []string `json:"from,omitempty"`
	State   string   `json:"state"`
	Flow    Flow     `json:"flow"`
	// Rate is the messages delivered a second, lately.
	Rate cluster.Opt[float64] `json:"rate"`
	// Pending are the messages not yet on the standby, and Lag an estimate of the oldest one's age in seconds.
	Pending   cluster.Opt[int64]   `json:"pending"`
	Lag       cluster.Opt[float64] `json:"lag_seconds"`
	OnStandby cluster.Opt[int64]   `json:"on_standby"`
	// Missing is the most unprocessed messages that the standby can lack, apart from those that are pending.
	Missing cluster.Opt[int64] `json:"missing"`
	// WouldReplay is about how many processed messages a failover would deliver again.
	WouldReplay cluster.Opt[int64] `json:"would_replay"`
	// ProcessedBy is the watcher's way to know them, and Lack why that is not the oldest message.
	ProcessedBy ProofMethod `json:"processed_by,omitempty"`
	Lack        string      `json:"processed_by_reason,omitempty"`

	// backlog is the primary's, and atRisk the part that the standby lacks. lose is that, or else fromRecord.
	backlog, atRisk, lose cluster.Opt[int64]
	fromRecord            bool
	// taken is true if Missing rests on the watcher's word.
	taken  bool
	linked linkedQueue
}

// AsideQueue is a queue of messages that a change of roles has set aside.
type AsideQueue struct {
	Role     plan.Role          `json:"role"`
	Name     string             `json:"name"`
	Queue    string             `json:"queue"` // that they came from
	Kind     AsideKind          `json:"kind"`
	Messages cluster.Opt[int64] `json:"messages"`
}

// assess judges an oriented pair.
func assess(o plan.Observation, vhost string, e evidence) Status {
	p := newPlanner(o, vhost)
	s := Status{
		observed: o, Vhost: vhost, Phase: p.record.Phase, Since: p.record.Since, By: p.record.By,
		Primary: summarise(p.users(p.primary)), Standby: summarise(p.users(p.standby)), Links: []LinkStatus{},
		shortfalls: p.shortfalls(e),
	}
	for _, site := range p.sites() {
		for _, q := range site.queues() {
			inUse := site == p.standby && s.Phase == Protected && q.Name == p.record.processedName()
			if match := asidePattern.FindStringSubmatch(q.Name); match != nil && !inUse {
				s.Aside = append(s.Aside, AsideQueue{site.role, q.Name, q.Name[len(match[0]):], AsideKind(match[1]), q.Messages})
			}
		}
	}
	for _, q := range p.linkedQueues() {
		if q.link.Name != "" || s.Phase == Protected && p.standby.Has(cluster.PartShovels) {
			link := p.measure(q, e.histories)
			link.Missing = missing(q, link.Pending, s.shortfalls)
			s.Links = append(s.Links, link)
		}
	}
	readiness{p, &s}.check()
	known := p.progress()
	for i := range s.Links {
		p.estimateFailover(&s.Links[i], known)
	}
	p.checkTaken(s.Links)
	p.checkUnfinished()
	s.Outlook, s.Watcher = p.outlook(s.Links, known, o.Now), p.checkWatcher(known)
	s.Checks, s.Ready = append([]plan.Check{}, p.Checks...), !p.Blocked()
	return s
}

func summarise(u users) SiteStatus {
	return SiteStatus{
		Name: u.Context, Target: u.Target, Reachable: u.Reachable(), Version: u.version,
		Nodes: len(u.Nodes), Running: slice.Count(u.Nodes, func(n cluster.Node) bool { return n.Running }),
		Clients: cluster.Opt[int64]{Value: int64(len(u.clients)), Known: u.Has(cluster.PartConnections)},
		Fenced:  append([]string{}, slice.Filter(u.recordedFences(), u.fenced)...), readOnly: u.ReadOnly,
	}
}

const (
	rateSpan = 10 * time.Second
	// stallAfter is longer than the statistics take to show a first acknowledgement.
	stallAfter = 15 * time.Second
)

func (p *pair) measure(q linkedQueue, histories map[string]cluster.History) LinkStatus {
	l := q.link
	m := LinkStatus{
		Queue: cmp.Or(q.from.Name, l.SourceExchange), Shovel: l.Name, Managed: l.managed() || l.Name == "", Mode: q.mode,
		Source: l.source.Name, From: l.from(), State: l.state(),
		Pending: p.primary.depth(l.source), OnStandby: p.onStandby(q), linked: q,
	}
	if l.Name == "" {
		m.State, m.Flow = "has no shovel", NoShovel
		m.Pending = p.primary.depth(p.primary.id(linkSource(q.from.Name, q.mode)))
		return m
	}
	history, seen := histories[l.source.Name]
	out, in := rate(history.Acked), rate(history.Published)
	waiting := neverZero(history.Ready, stallAfter) || neverZero(history.Unacked, stallAfter)
	switch fault := p.sourceFault(l); {
	case fault != "":
		m.Flow, m.State = Starved, m.State+"; "+fault
	case !l.running():
		m.Flow = Down
	case l.State == cluster.LinkBlocked:
		m.Flow = Blocked
	case !seen || l.source.Vhost != p.vhost:
		m.Flow = Unseen
	case waiting && m.Pending.Value > 0 && growth(history.Acked, stallAfter) == 0:
		m.Flow = Stalled
	case out > 0 || m.Pending.Value > 0:
		m.Flow, m.Rate = Flowing, cluster.Opt[float64]{Value: out, Known: out > 0}
	default:
		m.Flow = Idle
	}
	if perSecond := cmp.Or(in, out); m.Pending.Known && (m.Pending.Value == 0 || perSecond > 0) {
		m.Lag = cluster.Known(float64(m.Pending.Value) / max(perSecond, 1e-9))
	}
	return m
}
