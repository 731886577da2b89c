package dr

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

// Status is the state of one vhost's pair. It holds no password.
type Status struct {
	Vhost string `json:"vhost"`
	// Ready is true when the standby could take over.
	Ready bool `json:"ready"`
	// Phase is empty for a pair that only an operator's shovels make.
	Phase   Phase        `json:"phase,omitempty"`
	Since   time.Time    `json:"since,omitzero"`
	By      string       `json:"by,omitempty"`
	Primary Cluster      `json:"primary"`
	Standby Cluster      `json:"standby"`
	Links   []Link       `json:"links"`
	Checks  []plan.Check `json:"checks"`
	Aside   []Aside      `json:"set_aside,omitempty"`
}

// Cluster is one side of a pair.
type Cluster struct {
	Name      string          `json:"name"`
	Target    string          `json:"target"`
	Reachable bool            `json:"reachable"`
	Version   cluster.Version `json:"version"`
	Nodes     int             `json:"nodes"`
	Running   int             `json:"running"`
	// Clients are the applications' connections to the vhost.
	Clients cluster.Opt[int] `json:"clients"`
	Fenced  []string         `json:"fenced"`
}

// Flow is what a link is seen to do, whatever state its shovel claims.
type Flow string

// The flows.
const (
	Flowing Flow = "flowing"
	Idle    Flow = "idle"    // running, with nothing to carry
	Stalled Flow = "stalled" // running, while messages wait and none leaves
	Down    Flow = "down"
	Missing Flow = "missing" // a protected queue has no shovel
	Unseen  Flow = "unknown" // running, and its source cannot be read
)

// Link is one queue's way to the standby.
type Link struct {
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
}

// Aside is a queue of messages that a change of roles has set aside.
type Aside struct {
	Role     plan.Role          `json:"role"`
	Name     string             `json:"name"`
	Queue    string             `json:"queue"` // that they came from
	Kind     Kind               `json:"kind"`
	Messages cluster.Opt[int64] `json:"messages"`
}

// Assess judges an oriented pair. histories are those of the primary's queues in the vhost, by name.
func Assess(o plan.Observation, vhost string, histories map[string]cluster.History) Status {
	p := newPair(o, vhost)
	s := Status{
		Vhost: vhost, Phase: p.record.Phase, Since: p.record.Since, By: p.record.By,
		Primary: p.summarise(plan.Primary), Standby: p.summarise(plan.Standby), Links: []Link{}, Aside: p.setAside(),
	}
	for _, r := range p.routes() {
		if r.link.Name != "" || s.Phase == Protected && p.standby.Has(cluster.PartShovels) {
			s.Links = append(s.Links, p.measure(r, histories))
		}
	}
	p.judge(&s, histories)
	s.Checks, s.Ready = append([]plan.Check{}, p.plan.Checks...), !p.plan.Blocked()
	return s
}

func (p *pair) summarise(role plan.Role) Cluster {
	side := p.Sides[role]
	c := Cluster{
		Name: side.Context, Target: side.Target, Reachable: side.Reachable(), Version: side.Overview.Version, Nodes: len(side.Nodes),
		Clients: cluster.Opt[int]{Value: len(p.clients(role)), Known: side.Has(cluster.PartConnections)},
		Fenced:  append([]string{}, slices.DeleteFunc(p.fencedHere(side), func(user string) bool { return !fenced(side, user) })...),
	}
	for _, n := range side.Nodes {
		if n.Running {
			c.Running++
		}
	}
	return c
}

func (p *pair) setAside() (found []Aside) {
	for _, role := range []plan.Role{plan.Primary, plan.Standby} {
		for _, q := range p.queues(p.Sides[role]) {
			if match := asideName.FindStringSubmatch(q.Name); match != nil {
				found = append(found, Aside{role, q.Name, strings.TrimPrefix(q.Name, match[0]), Kind(match[1]), q.Messages})
			}
		}
	}
	return found
}

const (
	// recently is the span over which a rate is taken.
	recently = 10 * time.Second
	// stallAfter is longer than the statistics take to show a first acknowledgement.
	stallAfter = 15 * time.Second
)

func (p *pair) measure(r route, histories map[string]cluster.History) Link {
	l := r.link
	history, seen := histories[l.source.Name]
	m := Link{
		Queue: cmp.Or(r.served.Name, l.SourceExchange), Shovel: l.Name, Managed: l.managed() || l.Name == "", Mode: r.mode, Source: l.source.Name, From: l.from(),
		State: l.state(), Pending: depth(p.primary, l.source), OnStandby: p.onStandby(r),
	}
	if l.Name == "" {
		m.State, m.Flow, m.Pending = "has no shovel", Missing, depth(p.primary, p.id(putLink{Queue: r.served.Name, Mode: r.mode}.source()))
		return m
	}
	out, in := rate(history.Acked, recently), rate(history.Published, recently)
	waiting := neverZero(history.Ready, stallAfter) || neverZero(history.Unacked, stallAfter)
	switch {
	case !l.running():
		m.Flow = Down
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
