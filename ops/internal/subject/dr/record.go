// Package dr keeps a standby cluster ready to take over a vhost, and changes the
// roles of the two. The standby pulls from the primary by shovel. What the next
// operator must know is in a record on each cluster, and the newer of the two rules.
//
// A pair is two sites and their links. Each action (protection, switchover, failover, unprotection) and the
// status's readiness are built of the same parts, which add steps and checks to a draft: taps on the primary;
// topology, buffers and shovels on the standby; the fence; the promotion; and the recordWriter.
//
// The status works out what a standby lacks from the broker's counters (missing*.go, gaps*.go). A watcher keeps the
// standby's topology in step (sync*.go), and takes out the copies (trim*.go) that a witness has proved processed.
package dr

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

// recordVersion 2 has held queues and links to exchanges, which a warren that reads only 1 would not see.
const recordVersion = 2

// The records of a pair and of its taps are kept by vhost, and those of fences by user.
var (
	pairRecords  = cluster.NewRecordKind(cluster.DRRecord, recordVersion, "a DR pair", pairRecord.valid)
	fenceRecords = cluster.NewRecordKind[fenceRecord]("dr-fence", 1, "a DR fence", nil)
	tapsRecords  = cluster.NewRecordKind[tapsRecord]("dr-taps", 2, "a DR pair's taps", nil)
)

// Mode is how a queue's messages reach the standby.
type Mode string

const (
	Copy Mode = "copy" // from a tap, a second queue with the same bindings
	Move Mode = "move" // from the queue itself
)

var modes = []Mode{Copy, Move}

func (m Mode) verb() string {
	if m == Copy {
		return "copies"
	}
	return "moves"
}

// Phase is where a pair is in its cycle.
type Phase string

// A pair of which warren has no record has no phase.
const (
	Protected Phase = "protected"
	// Switching is a switchover that has not moved a message yet.
	Switching Phase = "switching"
	// Moving is a switchover whose standby holds real messages, and no longer its copy.
	Moving Phase = "moving"
	// Promoted means that the roles have changed, and that no link leads to the old primary yet.
	Promoted Phase = "promoted"
)

// pairRecord is the state of one vhost's pair, as one of its clusters holds it.
type pairRecord struct {
	Version int    `json:"version"`
	Vhost   string `json:"vhost"`
	// Serial grows with every change, and Token names the plan that made it.
	Serial int       `json:"serial"`
	Token  string    `json:"token"`
	Phase  Phase     `json:"phase"`
	Role   plan.Role `json:"role"` // of the cluster that holds this copy
	Since  time.Time `json:"since"`
	By     string    `json:"by"`
	// Began is the serial at which this standby became one. It is 0 if its first copies have no stamps.
	Began int `json:"began,omitzero"`

	Primary recordedSite `json:"primary"`
	Standby recordedSite `json:"standby"`

	Queues []protected `json:"queues,omitempty"`
	Users  []string    `json:"users,omitempty"` // the applications', for when the primary cannot be asked
	// Patterns are those by which a watcher protects new queues, but for the Excluded, which were unprotected.
	Patterns  []queuePattern `json:"patterns,omitempty"`
	Excluded  []string       `json:"excluded,omitempty"`
	CopyUsers bool           `json:"copy_users,omitzero"`
	// LinkUsers are those of the operator's shovels, which do not become applications when a promotion removes these.
	LinkUsers  []string `json:"link_users,omitempty"`
	CopyLength int64    `json:"copy_length,omitzero"`
	TapLength  int64    `json:"tap_length,omitzero"`
	// Interrupted are the serials of the copies whose switchover a failover cut short. They have what it had not moved.
	Interrupted []int `json:"interrupted,omitempty"`
	// Emptied is true after a switchover: whatever the old primary's queues hold then, nobody has processed.
	Emptied bool `json:"emptied,omitzero"`
}

type recordedSite struct {
	ID   string   `json:"id,omitempty"`
	Name string   `json:"name"`
	URLs []string `json:"urls,omitempty"`
	User string   `json:"user,omitempty"`
	// Nodes tell the two clusters apart when one has imported the other's definitions, and so its id and its record.
	Nodes []string `json:"nodes,omitempty"`
	// Upstream is how a link reaches this cluster while it is the primary.
	Upstream Upstream `json:"route,omitzero"`
	// MaxMessageSize is as a node last told it.
	MaxMessageSize int64 `json:"max_message_size,omitzero"`
}

// protected is one queue in a record.
type protected struct {
	Name string `json:"name"`
	// Mode is empty after the promotion of an operator's shovel whose source could not be seen.
	Mode Mode `json:"mode,omitempty"`
	// Policy is what the standby's queue must be under once it is promoted.
	Policy cluster.Table `json:"policy,omitempty"`
	// Held is true when the link fills a held queue, since its messages cannot wait in the queue itself.
	Held bool `json:"held,omitzero"`
	// DeadLetters is true when the queue hands on a message that expires, which the standby must then not drop.
	DeadLetters bool `json:"dead_letters,omitzero"`
	// Overtaken is true when the standby's bound can drop a new copy of a high priority before old ones.
	Overtaken bool `json:"overtaken,omitzero"`
	// Expiring is set for a queue that is deleted when unused. The standby gets it only at its promotion.
	Expiring *declaration `json:"expiring,omitempty"`
}

type declaration struct {
	Arguments cluster.Table     `json:"arguments,omitempty"`
	Bindings  []cluster.Binding `json:"bindings,omitempty"`
}

func (r pairRecord) valid(vhost string) bool {
	odd := func(q protected) bool { return q.Name == "" || !slices.Contains([]Mode{"", Copy, Move}, q.Mode) }
	return r.Vhost == vhost && r.Serial > 0 && slices.Contains([]Phase{Protected, Switching, Moving, Promoted}, r.Phase) &&
		(r.Role == plan.Primary || r.Role == plan.Standby) && !slices.ContainsFunc(r.Queues, odd)
}

// readable is nil for a record that is absent or has a fault.
func readable(r cluster.Record[pairRecord]) *pairRecord {
	if !r.Readable {
		return nil
	}
	return &r.Value
}

func (r *pairRecord) has(queue string) bool {
	return slices.ContainsFunc(r.Queues, func(q protected) bool { return q.Name == queue })
}

func (r *pairRecord) uses(mode Mode) bool { return len(r.names(mode)) > 0 }

func (r *pairRecord) byName() map[string]protected {
	entries := make(map[string]protected, len(r.Queues))
	for _, q := range r.Queues {
		entries[q.Name] = q
	}
	return entries
}

func (r *pairRecord) names(modes ...Mode) (names []string) {
	for _, q := range r.Queues {
		if len(modes) == 0 || slices.Contains(modes, q.Mode) {
			names = append(names, q.Name)
		}
	}
	return names
}

// sameJSON compares what went through a broker with what has not yet.
func sameJSON[T any](a, b T) bool { return encoded(a) == encoded(b) }

func encoded(plain any) string {
	data, _ := json.Marshal(plain) // it is plain data
	return string(data)
}

// tapsRecord, on a primary, has what the standby may lack of each copied queue. Version 1 has none of that.
type tapsRecord struct {
	Queues map[string]gapLedger `json:"queues,omitempty"`
}

// fenceRecord says that warren has fenced a user on the cluster that holds it.
type fenceRecord struct {
	// Limit is the user's max-connections before the fence, if it had one.
	Limit *int64    `json:"limit"`
	Since time.Time `json:"since"`
	By    string    `json:"by"`
}
