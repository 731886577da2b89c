// Package dr keeps a standby cluster ready to take over a vhost, and changes the
// roles of the two. The standby pulls from the primary by shovel. What the next
// operator must know is in a record on each cluster, and the newer of the two rules.
package dr

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

const (
	recordVersion = 1
	recordPrefix  = cluster.RecordPrefix + "dr."
	fencePrefix   = cluster.RecordPrefix + "dr-fence."
	tapsPrefix    = cluster.RecordPrefix + "dr-taps."
)

// Mode is how a queue's messages reach the standby.
type Mode string

// The modes.
const (
	Copy Mode = "copy" // from a tap, a second queue with the same bindings
	Move Mode = "move" // from the queue itself
)

// Phase is where a pair is in its cycle.
type Phase string

// The phases. A pair of which warren has no record has none.
const (
	Protected Phase = "protected"
	// Switching is a switchover that has not moved a message yet.
	Switching Phase = "switching"
	// Moving is a switchover whose standby holds real messages, and no longer its copy.
	Moving Phase = "moving"
	// Promoted means that the roles have changed, and that no link leads to the old primary yet.
	Promoted Phase = "promoted"
)

// record is the state of one vhost's pair, as one of its clusters holds it.
type record struct {
	Version int    `json:"version"`
	Vhost   string `json:"vhost"`
	// Serial grows with every change, and Token names the plan that made it.
	Serial int       `json:"serial"`
	Token  string    `json:"token"`
	Phase  Phase     `json:"phase"`
	Role   plan.Role `json:"role"` // of the cluster that holds this copy
	Since  time.Time `json:"since"`
	By     string    `json:"by"`

	Primary site `json:"primary"`
	Standby site `json:"standby"`

	Queues []protected `json:"queues,omitempty"`
	Users  []string    `json:"users,omitempty"` // the applications', for when the primary cannot be asked
	// LinkUsers are those of the operator's shovels, which do not become applications when a promotion removes these.
	LinkUsers  []string `json:"link_users,omitempty"`
	CopyLength int64    `json:"copy_length,omitzero"`
	TapLength  int64    `json:"tap_length,omitzero"`
}

// site is a cluster in a record.
type site struct {
	ID   string   `json:"id,omitempty"`
	Name string   `json:"name"`
	URLs []string `json:"urls,omitempty"`
	User string   `json:"user,omitempty"`
	// Route is how a link reaches this cluster while it is the primary.
	Route Route `json:"route,omitzero"`
}

// UnmarshalJSON also accepts [], as which a broker gives an empty object back.
func (r *Route) UnmarshalJSON(data []byte) error {
	type fields Route
	if string(data) == "[]" {
		return nil
	}
	return json.Unmarshal(data, (*fields)(r))
}

// protected is one queue in a record.
type protected struct {
	Name string `json:"name"`
	// Mode is empty after the promotion of an operator's shovel whose source could not be seen.
	Mode Mode `json:"mode,omitempty"`
	// Policy is what the standby's queue must be under once it is promoted.
	Policy cluster.Table `json:"policy,omitempty"`
}

func recordName(vhost string) string { return recordPrefix + vhost }

// readRecord returns nil for a record that is absent or is not one.
func readRecord(raw json.RawMessage) *record {
	var r record
	if err := json.Unmarshal(raw, &r); r.Version == 0 || err != nil && r.Version <= recordVersion {
		return nil
	}
	return &r
}

func records(s *cluster.Snapshot) (found []*record) {
	for name, raw := range s.Records {
		if !strings.HasPrefix(name, recordPrefix) {
			continue
		}
		if r := readRecord(raw); r != nil {
			found = append(found, r)
		}
	}
	slices.SortFunc(found, func(a, b *record) int { return strings.Compare(a.Vhost, b.Vhost) })
	return found
}

func (r *record) queue(name string) (protected, bool) {
	i := slices.IndexFunc(r.Queues, func(q protected) bool { return q.Name == name })
	if i < 0 {
		return protected{}, false
	}
	return r.Queues[i], true
}

func (r *record) names(mode Mode) (names []string) {
	for _, q := range r.Queues {
		if q.Mode == mode {
			names = append(names, q.Name)
		}
	}
	return names
}

// Peer is the other cluster of a pair, as a record on the first describes it.
type Peer struct {
	Vhost string
	Role  plan.Role
	URLs  []string
	User  string
}

// Peers lists the clusters that s is paired with, by vhost.
func Peers(s *cluster.Snapshot) (peers []Peer) {
	for _, r := range records(s) {
		peer := Peer{r.Vhost, plan.Standby, r.Standby.URLs, r.Standby.User}
		if r.Role == plan.Standby {
			peer = Peer{r.Vhost, plan.Primary, r.Primary.URLs, r.Primary.User}
		}
		peers = append(peers, peer)
	}
	return peers
}

// tapsRecord, on a primary, has the moment from which each queue and its tap must get the same.
type tapsRecord struct {
	Version int                  `json:"version"`
	Since   map[string]time.Time `json:"since,omitempty"`
}

func readTaps(raw json.RawMessage) tapsRecord {
	r := tapsRecord{recordVersion, map[string]time.Time{}}
	_ = json.Unmarshal(raw, &r) // without it, all that the broker remembers is compared
	return r
}

// fenceRecord says that warren has fenced a user on the cluster that holds it.
type fenceRecord struct {
	Version int `json:"version"`
	// Limit is the user's max-connections before the fence.
	Limit cluster.Opt[int64] `json:"limit"`
	Since time.Time          `json:"since"`
	By    string             `json:"by"`
}
