// Package cluster describes a RabbitMQ cluster as plain data, with the
// arithmetic of majorities, policies and routing. It does no I/O.
package cluster

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sort"
	"time"
)

// Part is a piece of a Snapshot that is read, and ages, by itself.
type Part string

const (
	PartOverview     Part = "overview"
	PartEndpoints    Part = "endpoints"          // the node behind each of Endpoints, and Probes
	PartHealth       Part = "health checks"      // FailedChecks
	PartSlowHealth   Part = "slow health checks" // FailedSlowChecks; they hang beside a frozen node
	PartReach        Part = "permissions"        // Reach: those of warren's own user
	PartListeners    Part = "listeners"          // of the Overview; they hang beside a frozen node
	PartTraffic      Part = "traffic"            // of the Overview; it hangs beside a frozen node
	PartNodes        Part = "nodes"
	PartNodeDetails  Part = "node details" // of the nodes in Want.Nodes; costly
	PartPods         Part = "pods"         // StatefulSet, and the Pods of Nodes as they are this moment
	PartLogEnds      Part = "log ends"     // of the survivors, where a majority is lost; it takes the node command
	PartAges         Part = "ages"         // of the queues in Want.Details; it takes the node command
	PartQueues       Part = "queues"       // the queue set and its members, without counts
	PartBacklog      Part = "backlog"      // the counts on Queues; implies PartQueues
	PartRates        Part = "rates"        // Rates of every queue, to sort or filter by; costly; implies PartQueues
	PartShownRates   Part = "shown rates"  // Rates of the queues in Want.Rates
	PartQueueStats   Part = "queue stats"  // Details of every queue, without consumers, bindings and Raft state; costly
	PartDetails      Part = "details"      // Details of the queues in Want.Details and Want.Raft
	PartPolicies     Part = "policies"     // operator policies included
	PartVhosts       Part = "vhosts"
	PartVhostStates  Part = "vhost states" // they hang beside a frozen node
	PartExchanges    Part = "exchanges"
	PartBindings     Part = "bindings"
	PartConsumers    Part = "consumers"
	PartPublishers   Part = "publishers" // told only when management.rates_mode is detailed
	PartUnroutable   Part = "unroutable messages"
	PartChannels     Part = "channels"
	PartConnections  Part = "connections"
	PartSessions     Part = "sessions"         // of AMQP 1.0 Connections
	PartUsers        Part = "users"            // with Permissions and TopicPermissions
	PartLimits       Part = "limits"           // of users and vhosts
	PartLimitUse     Part = "use of limits"    // LimitUses
	PartChurn        Part = "churn"            // it hangs beside a frozen node
	PartChurners     Part = "sources of churn" // ChurnLooks, which are taken only while there is Churn
	PartFeatureFlags Part = "feature flags"
	PartShovels      Part = "shovels"
	PartShovelLinks  Part = "shovel states" // the shovels as Links, which takes a closer look at those in trouble
	PartFederation   Part = "federation links"
	PartStreams      Part = "stream readers"
	PartRecords      Part = "records" // with ClusterID
	PartCauses       Part = "causes"  // Findings; implies CauseParts
)

// Want says what to read.
type Want struct {
	Parts []Part
	// Vhost narrows queues, exchanges, bindings, consumers, channels and connections. Empty is all.
	Vhost string
	// Nodes narrows the node details. None is all that run.
	Nodes []string
	// Details are the queues to read in full, with consumers and bindings.
	Details []QueueID
	// Raft are the quorum queues whose members' Raft state to read.
	Raft []QueueID
	// Rates are the queues on screen, whose Rates to read. They cost little, however many queues there are.
	Rates []QueueID
	// ConsumerCounts has PartBacklog read the Consumers of Queues too.
	ConsumerCounts bool
	// Count are the queues whose counts must be fresh. A watcher does not read them.
	Count Counting
	// AllCauses has PartCauses examine every queue that could have one, and not only the next few.
	AllCauses bool
	// Timeline adds the history's events. A watcher has them from its recorder.
	Timeline bool
}

// AllParts lists the wanted parts and those that they imply, each once, in an order in which their patches apply.
func (w Want) AllParts() []Part {
	var parts []Part
	if slices.Contains(w.Parts, PartOverview) {
		parts = append(parts, PartOverview)
	}
	if slices.Contains(w.Parts, PartBacklog) || slices.Contains(w.Parts, PartRates) {
		parts = append(parts, PartQueues)
	}
	if slices.Contains(w.Parts, PartCauses) {
		w.Parts = slices.Concat(CauseParts, w.Parts)
	}
	for _, part := range w.Parts {
		if part != PartDetails && !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
	}
	if len(w.Details)+len(w.Raft) > 0 {
		parts = append(parts, PartDetails)
	}
	if len(w.Rates) > 0 {
		parts = append(parts, PartShownRates)
	}
	return parts
}

// Patch puts one freshly read part into a Snapshot. It replaces slices and maps, and never changes them.
type Patch func(*Snapshot)

// Reading says how fresh a Part is.
type Reading struct {
	At     time.Time     `json:"at,omitzero"` // of the last success
	Took   time.Duration `json:"took,omitzero"`
	Every  time.Duration `json:"every,omitzero"`  // the polling interval now in use
	Error  string        `json:"error,omitempty"` // of the last attempt; the data is then that of At
	Denied bool          `json:"denied,omitzero"` // the user lacks the right to read it
	// NoStatistics is set if the broker refused it because its statistics are off.
	NoStatistics bool `json:"no_statistics,omitzero"`
	// Aside is set if it was read for a screen or a recording, and no risk rests on it.
	Aside bool `json:"-"`
	// Vhost is the one to which a watcher narrowed it, if any.
	Vhost string `json:"-"`
}

// Overdue reports whether the data is kept from an earlier reading, since the next has failed or is late.
func (r Reading) Overdue(now time.Time) bool {
	const slack = 5 * time.Second
	return !r.At.IsZero() && (r.Error != "" || now.Sub(r.At) > r.Every+r.Took+slack)
}

// Endpoint is one management URL, without credentials, and the node behind it if known.
type Endpoint struct {
	URL  string `json:"url"`
	Node string `json:"node,omitempty"`
	// Balanced is set, and Node is not, if it leads to several nodes in turn.
	Balanced bool `json:"balanced,omitzero"`
}

// Snapshot is a picture of one cluster. Nothing changes it once it is handed out.
type Snapshot struct {
	Context          string           `json:"context"`        // the name to show for the cluster
	User             string           `json:"user"`           // whom warren is logged in as
	Kube             string           `json:"kube,omitempty"` // its kube:// URL, if it is reached through Kubernetes
	Endpoint         Endpoint         `json:"endpoint"`
	Endpoints        []Endpoint       `json:"endpoints"`
	TakenAt          time.Time        `json:"taken_at"`
	UnreachableSince time.Time        `json:"unreachable_since,omitzero"`
	Readings         map[Part]Reading `json:"readings"`
	// Stored is set for one that comes from a file or the history, to which nothing more will be added.
	Stored bool `json:"-"`
	// AMQPFault is set if a count found that the AMQP address leads to another cluster.
	AMQPFault string `json:"-"`

	Probes           []Probe       `json:"probes,omitempty"` // in the order of Endpoints
	Reach            Reach         `json:"reach,omitzero"`
	FailedChecks     []FailedCheck `json:"failed_checks,omitempty"`
	FailedSlowChecks []FailedCheck `json:"failed_slow_checks,omitempty"`

	Overview         Overview          `json:"overview"`
	ClusterID        string            `json:"cluster_id,omitempty"`
	Nodes            []Node            `json:"nodes,omitempty"`   // sorted by name
	Queues           []Queue           `json:"queues,omitempty"`  // sorted by QueueID
	Details          []QueueDetail     `json:"details,omitempty"` // sorted by QueueID
	NodeDetails      []NodeDetail      `json:"node_details,omitempty"`
	StatefulSet      *StatefulSet      `json:"stateful_set,omitempty"`
	LogEnds          []LogEnds         `json:"log_ends,omitempty"` // sorted by QueueID
	Policies         []Policy          `json:"policies,omitempty"`
	Vhosts           []Vhost           `json:"vhosts,omitempty"`
	Exchanges        []Exchange        `json:"exchanges,omitempty"`
	Bindings         []Binding         `json:"bindings,omitempty"` // without those of the default exchange
	Consumers        []Consumer        `json:"consumers,omitempty"`
	Publishers       []Publisher       `json:"publishers,omitempty"` // sorted by vhost and exchange
	Unroutable       []Unroutable      `json:"unroutable,omitempty"` // the largest first
	Channels         []Channel         `json:"channels,omitempty"`
	Connections      []Connection      `json:"connections,omitempty"`
	Users            []User            `json:"users,omitempty"`
	Permissions      []Permission      `json:"permissions,omitempty"`
	TopicPermissions []TopicPermission `json:"topic_permissions,omitempty"`
	UserLimits       map[string]Limits `json:"user_limits,omitempty"`
	VhostLimits      map[string]Limits `json:"vhost_limits,omitempty"`
	FeatureFlags     []FeatureFlag     `json:"feature_flags,omitempty"`
	Shovels          []Shovel          `json:"shovels,omitempty"`
	ShovelLinks      []Link            `json:"shovel_links,omitempty"`
	FederationLinks  []Link            `json:"federation_links,omitempty"`
	Streams          []StreamState     `json:"streams,omitempty"` // sorted by QueueID
	// Sessions are by connection. One that was not asked has no entry.
	Sessions   map[string][]Session    `json:"sessions,omitempty"`
	LimitUses  []LimitUse              `json:"limit_uses,omitempty"`
	Churn      Churn                   `json:"churn,omitzero"`
	ChurnLooks map[ChurnKind]ChurnLook `json:"churn_looks,omitempty"`
	// VhostStates are by vhost.
	VhostStates map[string]VhostStates `json:"vhost_states,omitempty"`
	// Rates are those of PartRates and Want.Rates. A recording's come from its Details.
	Rates map[QueueID]Rates `json:"-"`
	// ShownAges are those of PartAges.
	ShownAges map[QueueID]Ages `json:"-"`
	// Findings are those of PartCauses. A recording that has none gets them from its Details.
	Findings *Findings `json:"findings,omitempty"`
	// Timeline is what the history holds up to TakenAt. It is nil where there is no history.
	Timeline Timeline `json:"timeline,omitempty"`

	// Records are warren's global parameters, by their full name ("warren.…").
	Records map[string]json.RawMessage `json:"records,omitempty"`
}

// StatisticsLag is a little over the interval at which a broker renews its statistics by default.
const StatisticsLag = 6 * time.Second

// GhostAge is how long a connection is listed without statistics before it counts as closed.
// A broker can list one for good when it was closed just after it was opened.
const GhostAge = 2 * StatisticsLag

// Overview is what the answering node says about the whole cluster.
type Overview struct {
	ClusterName string     `json:"cluster_name"`
	Node        string     `json:"node"`
	Version     Version    `json:"version"`
	RatesMode   string     `json:"rates_mode"`
	Listeners   []Listener `json:"listeners"`
	Traffic     Traffic    `json:"traffic,omitzero"`
	// StatisticsOff is set if the management plugin keeps or serves no statistics. RatesMode is then "none".
	StatisticsOff bool `json:"statistics_off,omitzero"`
	// OperatorPoliciesLocked is set where only the broker's provider may change operator policies.
	OperatorPoliciesLocked bool `json:"operator_policies_locked,omitzero"`
	// Erlang is the release of Erlang/OTP on the node that answered.
	Erlang Version `json:"erlang,omitzero"`
	// MaxMessageSize is known only where a node was asked for it.
	MaxMessageSize Opt[int64] `json:"-"`
	// Totals cost the broker little, and tell a watcher when a listing is out of date.
	Totals struct{ Queues, Exchanges int64 } `json:"-"`
}

// MaxMessageSize is the default of max_message_size, in bytes.
func (v Version) MaxMessageSize() int64 {
	if v.AtLeast(4, 0, 0) {
		return 16 << 20
	}
	return 128 << 20
}

// Listener is a port on which a node speaks a protocol ("amqp", "amqp/ssl", "http", "https", "http/prometheus").
type Listener struct {
	Node     string `json:"node"`
	Protocol string `json:"protocol"`
	Port     int    `json:"port"`
}

// Has reports whether every one of the parts was read at least once.
func (s *Snapshot) Has(parts ...Part) bool {
	return s != nil && !slices.ContainsFunc(parts, func(p Part) bool { return s.Readings[p].At.IsZero() })
}

// Covers is Has for parts that must not have been narrowed to another vhost.
func (s *Snapshot) Covers(vhost string, parts ...Part) bool {
	elsewhere := func(p Part) bool { return cmp.Or(s.Readings[p].Vhost, vhost) != vhost }
	return s.Has(parts...) && !slices.ContainsFunc(parts, elsewhere)
}

// SeesOnlyOwn reports whether the user lacks the monitoring tag. The broker then leaves other users' vhosts,
// connections, channels and consumers out of its listings, and does not say that there are any.
func (s *Snapshot) SeesOnlyOwn() bool { return s.Readings[PartNodes].Denied }

// Missing is the error for the first of the parts that was never read, or nil.
func (s *Snapshot) Missing(parts ...Part) error {
	for _, part := range parts {
		if s.Has(part) {
			continue
		}
		cause := s.Readings[part].Error
		if s.Stored && cause == "" {
			return fmt.Errorf("this moment of %s lacks the %s: not recorded", s.Context, part)
		}
		return fmt.Errorf("the %s of %s could not be read: %s", part, s.Context, cmp.Or(cause, "not recorded"))
	}
	return nil
}

// CountsHung is an error while the counts do not come. So would nothing else for which the broker asks every node.
func (s *Snapshot) CountsHung() error {
	if counts := s.Readings[PartBacklog]; counts.Error != "" && counts.Took > StatisticsLag {
		return errors.New(counts.Error)
	}
	return nil
}

// Reachable reports whether any endpoint answered the last attempt.
func (s *Snapshot) Reachable() bool { return s != nil && s.UnreachableSince.IsZero() }

func (s *Snapshot) Queue(id QueueID) (*Queue, bool) { return FindByQueue(s.Queues, id) }

func (s *Snapshot) Detail(id QueueID) (*QueueDetail, bool) { return FindByQueue(s.Details, id) }

// FindByQueue looks in items that embed a QueueID, and are sorted by it.
func FindByQueue[T any, P interface {
	*T
	Compare(QueueID) int
}](items []T, id QueueID) (*T, bool) {
	// slices.BinarySearchFunc would copy each item that it looks at.
	i, ok := sort.Find(len(items), func(i int) int { return -P(&items[i]).Compare(id) })
	if !ok {
		return nil, false
	}
	return &items[i], true
}

func (s *Snapshot) FindVhost(name string) (*Vhost, bool) {
	i := slices.IndexFunc(s.Vhosts, func(v Vhost) bool { return v.Name == name })
	if i < 0 {
		return nil, false
	}
	return &s.Vhosts[i], true
}

func (s *Snapshot) HasVhost(name string) bool {
	_, ok := s.FindVhost(name)
	return ok
}

func (s *Snapshot) VhostNames() (names []string) {
	for _, v := range s.Vhosts {
		names = append(names, v.Name)
	}
	return names
}

func (s *Snapshot) MayUse(user, vhost string) bool {
	return slices.ContainsFunc(s.Permissions, func(p Permission) bool { return p.User == user && p.Vhost == vhost })
}

// Sort puts nodes, queues and details in the order that the lookups rely on.
func (s *Snapshot) Sort() {
	slices.SortFunc(s.Nodes, func(a, b Node) int { return CompareNodes(a.Name, b.Name) })
	slices.SortFunc(s.Queues, func(a, b Queue) int { return a.Compare(b.QueueID) })
	slices.SortFunc(s.Details, func(a, b QueueDetail) int { return a.Compare(b.QueueID) })
}

// FlagEnabled reports whether a feature flag is on; unknown when the flags were not read.
func (s *Snapshot) FlagEnabled(name string) Opt[bool] {
	enabled := func(f FeatureFlag) bool { return f.Name == name && f.State == "enabled" }
	return Opt[bool]{slices.ContainsFunc(s.FeatureFlags, enabled), s.Has(PartFeatureFlags)}
}

func QueueIDs(queues []Queue, include func(*Queue) bool) (ids []QueueID) {
	for i := range queues {
		if include(&queues[i]) {
			ids = append(ids, queues[i].QueueID)
		}
	}
	return ids
}
