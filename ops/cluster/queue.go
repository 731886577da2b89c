package cluster

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"
)

type QueueID struct {
	Vhost string `json:"vhost"`
	Name  string `json:"name"`
}

func (id QueueID) String() string {
	if id.Vhost == "/" {
		return "/" + id.Name
	}
	return id.Vhost + "/" + id.Name
}

func (id QueueID) Compare(other QueueID) int {
	if id.Vhost != other.Vhost {
		return strings.Compare(id.Vhost, other.Vhost)
	}
	return strings.Compare(id.Name, other.Name)
}

// Digest is a short name for the queue, fit for any other name.
func (id QueueID) Digest() string {
	sum := sha256.Sum256([]byte(id.Vhost + "\x00" + id.Name))
	return hex.EncodeToString(sum[:8])
}

// QueueType is the broker's name for a kind of queue.
type QueueType string

// A mirrored queue is Classic with more than one member.
const (
	Classic QueueType = "classic"
	Quorum  QueueType = "quorum"
	Stream  QueueType = "stream"
)

// Queue is a row of the queue listing.
type Queue struct {
	QueueID
	Type       QueueType `json:"type"`
	State      string    `json:"state"`
	Durable    bool      `json:"durable"`
	AutoDelete bool      `json:"auto_delete"`
	Exclusive  bool      `json:"exclusive"`
	Arguments  Table     `json:"arguments,omitempty"`
	// Leader is the Raft leader, a stream's writer or a classic queue's home. It can name a dead node.
	Leader string `json:"leader"`
	// Members are all nodes with a copy, the leader included.
	Members []string `json:"members"`
	// Offline are the members that the broker says are not running. Use Snapshot.Health: it misses drained ones.
	Offline []string `json:"offline,omitempty"`
	// Unsynced are the mirrors that lack part of the queue.
	Unsynced []string `json:"unsynced,omitempty"`

	Messages Opt[int64] `json:"messages"`
	Ready    Opt[int64] `json:"ready"`
	Unacked  Opt[int64] `json:"unacked"`
	// Transient and Consumers are known only after a fresh count; see Holdings and Want.ConsumerCounts.
	Transient Opt[int64] `json:"transient,omitzero"`
	Consumers Opt[int64] `json:"consumers,omitzero"`
	// Trend is the recent history of Messages, while a watcher runs and the queue is not always empty.
	Trend Trend `json:"trend,omitempty"`
}

// Mirrored reports whether q is a classic queue that has mirrors now.
func (q *Queue) Mirrored() bool { return q.Type == Classic && len(q.Members) > 1 }

// NeedsMajority reports whether q stops when half its members are gone.
func (q *Queue) NeedsMajority() bool { return q.Type == Quorum || q.Type == Stream }

// Replicated reports whether the queue keeps, or is meant to keep, several copies.
func (q *Queue) Replicated() bool { return q.NeedsMajority() || q.Mirrored() }

func (q *Queue) Stopped() bool {
	return q.State == "down" || q.State == "crashed" || q.State == "stopped"
}

// Abandoned reports whether q is a transient queue that stopped with its vhost. The broker neither starts it again,
// nor lets clients declare it.
func (q *Queue) Abandoned() bool { return q.Type == Classic && !q.Durable && q.State == "stopped" }

// Reports is false for a queue that is down or in a minority, whose figures are old or a false 0.
func (q *Queue) Reports() bool { return q.State != "down" && q.State != "minority" }

// Fleeting reports whether q comes and goes with a client.
func (q *Queue) Fleeting() bool { return q.Exclusive || q.AutoDelete || IsTap(q.Name) }

// SameShape reports whether two readings of a queue differ in nothing but its counts.
func (q Queue) SameShape(other Queue) bool {
	return q.QueueID == other.QueueID && q.Type == other.Type && q.State == other.State && q.Leader == other.Leader &&
		q.Durable == other.Durable && q.AutoDelete == other.AutoDelete && q.Exclusive == other.Exclusive &&
		slices.Equal(q.Members, other.Members) && slices.Equal(q.Offline, other.Offline) &&
		slices.Equal(q.Unsynced, other.Unsynced) && q.Arguments.Equal(other.Arguments)
}

func (q *Queue) HasMember(node string) bool { return slices.Contains(q.Members, node) }

// Counter is a total since the queue, channel or exchange started, and its rate a second.
type Counter struct {
	Total Opt[int64]   `json:"total"`
	Rate  Opt[float64] `json:"rate"`
}

// Flow is the traffic through a queue or channel. The broker omits a counter until it first moves.
type Flow struct {
	Publish   Counter `json:"publish,omitzero"`
	Deliver   Counter `json:"deliver,omitzero"` // gets and automatic acknowledgements included
	Ack       Counter `json:"ack,omitzero"`
	Redeliver Counter `json:"redeliver,omitzero"`
	// AutoAck are the deliveries that needed no acknowledgement, and Polls the calls of basic.get, answered or not.
	AutoAck Counter `json:"auto_ack,omitzero"`
	Polls   Counter `json:"polls,omitzero"`
}

// Finished is how many messages were acknowledged, or needed no acknowledgement.
func (f Flow) Finished() int64 { return f.Ack.Total.Value + f.AutoAck.Total.Value }

// QueueDetail is what the broker's statistics say about one queue. They trail
// the queue by up to the statistics interval, 5 s by default.
type QueueDetail struct {
	QueueID
	Messages Opt[int64] `json:"messages"`
	Ready    Opt[int64] `json:"ready"`
	Unacked  Opt[int64] `json:"unacked"`
	// DeadLetters are those that the queue holds until another has taken them.
	DeadLetters Opt[int64] `json:"dead_letters,omitzero"`
	// Delayed came back, and wait to be delivered again. NextRetry is when the first will be.
	Delayed   Opt[int64] `json:"delayed,omitzero"`
	NextRetry time.Time  `json:"next_retry,omitzero"`
	// ByPriority counts those of a quorum queue that have not been delivered yet, from 4.3.
	ByPriority      map[int]int64 `json:"by_priority,omitempty"`
	Bytes           Opt[int64]    `json:"bytes"`
	Persistent      Opt[int64]    `json:"persistent,omitzero"`
	PersistentBytes Opt[int64]    `json:"persistent_bytes,omitzero"`
	ReadyBytes      Opt[int64]    `json:"ready_bytes,omitzero"`
	Memory          Opt[int64]    `json:"memory"`
	ConsumerCount   Opt[int64]    `json:"consumer_count"`
	Capacity        Opt[float64]  `json:"capacity"` // the share of time that consumers could take a message
	Flow            Flow          `json:"flow"`
	Policy          string        `json:"policy,omitempty"`
	OperatorPolicy  string        `json:"operator_policy,omitempty"`
	Effective       Opt[Table]    `json:"effective"`      // the broker's effective policy definition
	DeliveryLimit   Opt[int64]    `json:"delivery_limit"` // 4.x only; -1 is unlimited
	ActiveConsumer  string        `json:"active_consumer,omitempty"`
	Owner           string        `json:"owner,omitempty"`   // the connection of an exclusive queue
	History         *History      `json:"history,omitempty"` // read only for a diagnosis
	Ages            *Ages         `json:"ages,omitempty"`    // the same

	Consumers []Consumer `json:"consumers,omitempty"`
	Bindings  []Binding  `json:"bindings,omitempty"`
	// Incoming are the exchanges that publish here, told only when rates_mode is detailed.
	Incoming []string `json:"incoming,omitempty"`

	Raft      []RaftMember `json:"raft,omitempty"`
	RaftError string       `json:"raft_error,omitempty"`
}

// RaftMember is one member's view of a quorum queue's log.
type RaftMember struct {
	Node         string     `json:"node"`
	State        string     `json:"state"`      // "leader", "follower", "noproc", …
	Membership   string     `json:"membership"` // "voter", "promotable", …
	LastLogIndex Opt[int64] `json:"last_log_index"`
	CommitIndex  Opt[int64] `json:"commit_index"`
	Term         Opt[int64] `json:"term"`
}
