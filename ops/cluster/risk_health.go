package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// HealthCheck is one of the broker's own, by its name below /api/health/checks.
type HealthCheck string

const (
	CheckAlarms         HealthCheck = "alarms"
	CheckServing        HealthCheck = "ready-to-serve-clients"
	CheckVhosts         HealthCheck = "virtual-hosts"
	CheckMetadata       HealthCheck = "metadata-store"
	CheckCertificates   HealthCheck = "certificate-expiration"
	CheckClusterSize    HealthCheck = "reached-target-cluster-size"
	CheckQuorumCritical HealthCheck = "node-is-quorum-critical"
	CheckMirrorCritical HealthCheck = "node-is-mirror-sync-critical"
	CheckLeaders        HealthCheck = "quorum-queues-without-elected-leaders"
)

// FailedCheck is a health check that did not pass at one URL.
type FailedCheck struct {
	Check  HealthCheck `json:"check"`
	URL    string      `json:"url"`
	Reason string      `json:"reason"`
	// Crashed is set if the check gave no verdict.
	Crashed bool `json:"crashed,omitzero"`

	Alarms       []Alarm       `json:"alarms,omitempty"`
	Vhosts       []string      `json:"vhosts,omitempty"`
	Queues       []QueueID     `json:"queues,omitempty"`
	Components   []string      `json:"components,omitempty"` // Raft groups that are no queue
	Certificates []Certificate `json:"certificates,omitempty"`
}

// Alarm is on "memory", "disk" or "file descriptors".
type Alarm struct {
	Node     string `json:"node"`
	Resource string `json:"resource"`
}

// Certificate is one of a listener's that ends soon.
type Certificate struct {
	File      string    `json:"file"`
	Authority bool      `json:"authority,omitzero"` // it is in the CA file
	Ends      time.Time `json:"ends"`
}

// Raise marks the alarm on its node, if that is among them.
func (a Alarm) Raise(nodes []Node) {
	if i := slices.IndexFunc(nodes, func(n Node) bool { return n.Name == a.Node && n.Running }); i >= 0 {
		nodes[i].MemoryAlarm = nodes[i].MemoryAlarm || a.Resource == "memory"
		nodes[i].DiskAlarm = nodes[i].DiskAlarm || a.Resource == "disk"
	}
}

const metadataMinority = "metadata-minority"

// withFailedChecks adds what the broker's health checks find and the other risks do not say.
func withFailedChecks(s *Snapshot, risks []Risk) []Risk {
	if !s.Reachable() {
		return risks
	}
	risks = append(risks, metadataRisks(s)...)
	for _, failed := range slices.Concat(s.FailedChecks, s.FailedSlowChecks) {
		for _, risk := range failed.risks(s, risks) {
			same := func(r Risk) bool { return r.Kind == risk.Kind && r.Node == risk.Node && r.Subject == risk.Subject }
			switch i := slices.IndexFunc(risks, same); {
			case i < 0 || risk.Kind == Unread:
				risks = append(risks, risk)
			case len(risk.Queues) > 0: // each node names those that it has a member of
				risks[i] = queueCheckRisk(failed.Check, slices.Concat(risks[i].Queues, risk.Queues))
			}
			if resource, alarm := strings.CutSuffix(risk.Kind, "-alarm"); alarm {
				risks = slices.DeleteFunc(risks, func(r Risk) bool {
					return r.Node == risk.Node && r.Severity == Warning && strings.HasPrefix(r.Kind, resource+"-")
				})
			}
		}
	}
	return risks
}

// metadataRisks is the fault that the checks pass: without a majority Khepri still reads, and takes no change.
func metadataRisks(s *Snapshot) []Risk {
	running := slice.Count(s.Nodes, func(n Node) bool { return n.Running })
	if len(s.Nodes) == 0 || running >= Majority(len(s.Nodes)) || !s.OnKhepri() {
		return nil
	}
	return []Risk{{
		Kind: metadataMinority, Severity: Critical, Headline: "no metadata majority",
		Summary: fmt.Sprintf("The metadata store has no majority: %d of %d nodes run, %d needed",
			running, len(s.Nodes), Majority(len(s.Nodes))),
		Remedy: "Start the missing nodes. Until then every declaration, binding and policy hangs, " +
			"and may take effect afterwards.",
	}}
}

// risks are those of one failed check, beside what is said already.
func (f FailedCheck) risks(s *Snapshot, said []Risk) []Risk {
	var node string
	if i := slices.IndexFunc(s.Probes, func(p Probe) bool { return p.URL == f.URL && !p.Balanced }); i >= 0 {
		node = s.Probes[i].Node
	}
	who, reason := cmp.Or(node, "The node at "+f.URL), text.LowerFirst(f.Reason)
	listed, known := s.Node(node)
	switch {
	case f.Crashed:
		return []Risk{{
			Kind: Unread, Severity: Notice, Headline: "not all read", Node: node,
			Summary: who + " cannot run its " + string(f.Check) + " check", Remedy: f.Reason + "; its log may say why.",
		}}
	case f.Check == CheckAlarms:
		return f.alarmRisks(s)
	case known && !listed.Serving(): // that it is down or drained says all
		return nil
	case f.Check == CheckServing:
		return []Risk{servingRisk(node, who, reason)}
	case f.Check == CheckMetadata:
		return []Risk{{
			Kind: "metadata-unready", Severity: Critical, Headline: "metadata not ready", Node: node,
			Summary: who + " has no metadata yet: " + reason,
			Remedy:  "A node that is starting gets it from its peers. If this lasts, its log says what it waits for.",
		}}
	case f.Check == CheckVhosts:
		return f.vhostRisks(node, who, said)
	case f.Check == CheckCertificates:
		return f.certificateRisks(node, who, s.TakenAt)
	case f.Check == CheckClusterSize:
		return []Risk{{
			Kind: "cluster-undersized", Severity: Warning, Headline: "too few nodes",
			Summary: "The cluster has too few nodes: " + strings.TrimPrefix(reason, "target cluster size not reached: "),
			Remedy:  "Join the missing nodes, or lower cluster_formation.target_cluster_size_hint.",
		}}
	case len(s.Absent()) > 0: // the rest are about members, of which the listing then says more
		return nil
	}
	return f.memberRisks(s, said)
}

// alarmRisks are for a user who may not see the nodes, and for the seconds by which their statistics trail.
func (f FailedCheck) alarmRisks(s *Snapshot) (risks []Risk) {
	outdated := s.Readings[PartNodes].At.Sub(s.Readings[PartHealth].At) > StatisticsLag
	for _, alarm := range f.Alarms {
		nodes := []Node{{Name: alarm.Node, Running: true}}
		alarm.Raise(nodes)
		listed, known := s.Node(alarm.Node)
		switch {
		case !nodes[0].MemoryAlarm && !nodes[0].DiskAlarm:
			risks = append(risks, Risk{
				Kind: "connection-limit", Severity: Critical, Headline: "takes no connections", Node: alarm.Node,
				Summary: alarm.Node + " has run out of " + alarm.Resource + ", and takes no new connections",
				Remedy:  "Close the connections of a client that leaks them, or raise the node's limit of open files.",
			})
		case !outdated && (!known || listed.Running):
			risks = append(risks, nodeRisks(nodes)...)
		}
	}
	return risks
}

func servingRisk(node, who, reason string) Risk {
	risk := Risk{Severity: Critical, Node: node}
	switch {
	case strings.Contains(reason, "connection limit"):
		risk.Kind, risk.Headline = "connection-limit", "takes no connections"
		risk.Summary = who + " has reached its connection limit, and takes no new connections"
		risk.Remedy = "Close the connections of a client that leaks them, or raise connection_max."
	case strings.Contains(reason, "listener"):
		risk.Kind, risk.Severity, risk.Headline = "no-listener", Warning, "no AMQP listener"
		risk.Summary = who + " has no AMQP listener"
		risk.Remedy = "AMQP clients cannot connect to it. Check listeners.tcp and listeners.ssl in its config, and its log."
	default:
		risk.Kind, risk.Severity, risk.Headline = "not-serving", Warning, "node out of service"
		risk.Summary = who + " is not in service"
		risk.Remedy = "It is starting, stopping or drained. If this lasts, its log says why."
	}
	return risk
}

// vhostRisks are only warnings: a vhost that is being made fails the check too, and the listing tells one that is down.
func (f FailedCheck) vhostRisks(node, who string, said []Risk) (risks []Risk) {
	const kind = "vhost-down"
	if slices.ContainsFunc(said, func(r Risk) bool { return r.Kind == kind && r.Severity == Critical }) {
		return nil
	}
	return slice.Map(f.Vhosts, func(vhost string) Risk {
		return Risk{
			Kind: kind, Severity: Warning, Headline: "vhost down", Node: node, Subject: Subject{Kind: "vhost", Name: vhost},
			Summary: who + " finds that its vhost " + vhost + ", or that one's message store, is not running",
			Remedy:  "The node's log says why. Once that is mended, start it again with restart-vhost.",
		}
	})
}

func (f FailedCheck) certificateRisks(node, who string, now time.Time) []Risk {
	if len(f.Certificates) == 0 {
		return nil
	}
	// A CA file may well hold a root that has ended and that nobody needs.
	over := func(c Certificate) bool { return !c.Authority && c.Ends.Before(now) }
	worst := slices.MinFunc(f.Certificates, func(a, b Certificate) int { return a.Ends.Compare(b.Ends) })
	risk := Risk{Kind: "certificate-expiry", Severity: Warning, Headline: "certificate ending", Node: node}
	if i := slices.IndexFunc(f.Certificates, over); i >= 0 {
		worst, risk.Severity, risk.Headline = f.Certificates[i], Critical, "certificate expired"
	}
	when := "ends in " + text.Duration(worst.Ends.Sub(now))
	if worst.Ends.Before(now) {
		when = "ended " + text.Ago(worst.Ends, now)
	}
	what := "certificate"
	if worst.Authority {
		what = "CA certificate"
	}
	risk.Summary = who + " has a " + what + " that " + when
	risk.Remedy = "Renew " + worst.File + ", and have the node read it again: rabbitmqctl eval 'ssl:clear_pem_cache().'"
	return []Risk{risk}
}

// memberRisks are the queues that the broker finds short of members or of a leader, although they are listed as whole.
func (f FailedCheck) memberRisks(s *Snapshot, said []Risk) (risks []Risk) {
	told := map[QueueID]bool{}
	for _, risk := range said {
		if risk.Kind == queueCheckRisk(f.Check, nil).Kind || slices.Contains(memberKinds, risk.Kind) {
			for _, q := range risk.Queues {
				told[q.QueueID] = true
			}
		}
	}
	var queues []QueueRisk
	at := slices.IndexFunc(s.Endpoints, func(e Endpoint) bool { return e.URL == f.URL })
	for _, id := range f.Queues {
		q, listed := s.Queue(id)
		// A node knows the leaders only of the queues that it has a member of, and fails every other.
		if listed && f.Check == CheckLeaders && (at < 0 || !q.HasMember(s.Endpoints[at].Node)) {
			continue
		}
		if listed && !told[id] && (f.Check != CheckQuorumCritical || len(q.Members) > 2) {
			queues = append(queues, QueueRisk{QueueID: id, Detail: "fails " + string(f.Check)})
		}
	}
	if len(queues) > 0 {
		risks = append(risks, queueCheckRisk(f.Check, queues))
	}
	if slices.Contains(f.Components, "rabbitmq_metadata") && len(s.Nodes) > 0 {
		risks = append(risks, Risk{
			Kind: "metadata-no-spare", Severity: Notice, Headline: "metadata has no spare node",
			Summary: "The metadata store loses its majority if one node stops",
			Remedy:  "Khepri needs three nodes to outlast the loss of one. With three or more, a member of it is not running.",
		})
	}
	return risks
}

var memberKinds = []string{
	NoMajority.String(), Unavailable.String(), NoLeader.String(), NoSpare.String(), Unsynced.String(), "leader-silent",
}

// queueCheckRisk is only a warning, since a queue fails these checks while it is being made or elects a leader.
func queueCheckRisk(check HealthCheck, queues []QueueRisk) Risk {
	risk := Risk{Kind: "quorum-critical", Severity: Warning, Queues: queues}
	risk.Summary = text.CountVerb(len(queues), "queue", "stops", "stop") + " if one more node does, the broker says"
	risk.Headline = text.Count(len(queues), "queue") + " quorum-critical"
	risk.Remedy = "Stop no node. A member or mirror is stopped or behind on a node that runs: the queue's details show " +
		"which. Replace it, or restart its node."
	if check == CheckLeaders {
		risk.Kind = "leader-silent"
		risk.Summary = text.CountVerb(len(queues), "queue", "has", "have") + " no leader that answers"
		risk.Headline = risk.Summary
		risk.Remedy = "An election takes seconds. If this lasts, look at the members' Raft state in the queue's details."
	}
	return risk
}
