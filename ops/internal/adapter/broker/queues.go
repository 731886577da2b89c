package broker

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

// Only the listing without statistics has every queue and fresh members.
const topologyQuery = "?disable_stats=true&columns=vhost,name,type,state,durable,auto_delete,exclusive,arguments," +
	"node,leader,members,online,slave_nodes,synchronised_slave_nodes"

type queueRow struct {
	cluster.QueueID
	Type       cluster.QueueType     `json:"type"`
	State      cluster.Opt[string]   `json:"state"`
	Durable    bool                  `json:"durable"`
	AutoDelete bool                  `json:"auto_delete"`
	Exclusive  bool                  `json:"exclusive"`
	Arguments  json.RawMessage       `json:"arguments"`
	Node       string                `json:"node"`
	Leader     cluster.Opt[string]   `json:"leader"`
	Members    cluster.Opt[[]string] `json:"members"`
	Online     cluster.Opt[[]string] `json:"online"`
	Mirrors    cluster.Opt[[]string] `json:"slave_nodes"`
	Synced     cluster.Opt[[]string] `json:"synchronised_slave_nodes"`
}

// interner shares what most queues have in common, which is most of their memory.
type interner struct {
	strings map[string]string
	tables  map[string]cluster.Table
}

func newInterner() interner { return interner{map[string]string{}, map[string]cluster.Table{}} }

func (in interner) text(s string) string {
	if shared, ok := in.strings[s]; ok {
		return shared
	}
	in.strings[s] = s
	return s
}

func (in interner) table(raw json.RawMessage) cluster.Table {
	table, ok := in.tables[string(raw)]
	if !ok {
		_ = json.Unmarshal(raw, &table) // absent arguments are none
		in.tables[string(raw)] = table
	}
	return table
}

func (in interner) queue(r *queueRow) cluster.Queue {
	q := cluster.Queue{
		QueueID: cluster.QueueID{Vhost: in.text(r.Vhost), Name: r.Name},
		Type:    cluster.QueueType(in.text(string(r.Type))), State: in.text(r.State.Value),
		Durable: r.Durable, AutoDelete: r.AutoDelete, Exclusive: r.Exclusive, Arguments: in.table(r.Arguments),
		Leader: in.text(r.Leader.Or(r.Node)), Members: r.Members.Value,
	}
	if q.Leader == "undefined" {
		q.Leader = ""
	}
	if !q.NeedsMajority() {
		q.Members = append([]string{q.Leader}, r.Mirrors.Value...)
		q.Unsynced = without(r.Mirrors.Value, r.Synced.Value)
		if q.Stopped() {
			q.Offline = q.Members[:1:1]
		}
	} else {
		// 3.13 can list a member twice just after adding it, and it has one vote all the same.
		slices.SortFunc(q.Members, cluster.CompareNodes)
		if q.Members = slices.Compact(q.Members); r.Online.Known {
			q.Offline = without(q.Members, r.Online.Value)
		}
	}
	for i, node := range q.Members {
		q.Members[i] = in.text(node)
	}
	return q
}

func without(all, some []string) []string {
	return slice.Filter(all, func(item string) bool { return !slices.Contains(some, item) })
}

// Queues lists the queues of a vhost, or of all, with their members and without counts.
func (c queuesAPI) Queues(ctx context.Context, vhost string) ([]cluster.Queue, error) {
	queues, err := list(ctx, c.api, within("queues", vhost)+topologyQuery, newInterner().queue)
	slices.SortFunc(queues, func(a, b cluster.Queue) int { return a.Compare(b.QueueID) })
	if vhost != "" {
		err = absentIsEmpty(err)
	}
	return queues, err
}

// expectQueues notes how many there are, so that even their first listing need not grow row by row.
func (c *api) expectQueues(total int64) {
	const plausible = 1 << 20
	if c.queueTotal.Store(&total); total >= longListing && total < plausible {
		c.lengths.LoadOrStore("queues"+topologyQuery, int(total))
	}
}

// Queue reads one queue's members afresh, without counts. An absent queue is ErrNotFound.
func (c queuesAPI) Queue(ctx context.Context, id cluster.QueueID) (cluster.Queue, error) {
	var row queueRow
	err := c.Get(ctx, queuePath(id)+topologyQuery, &row)
	return newInterner().queue(&row), err
}

// keepCounts carries counts and trends over from an older listing, but not into a queue's outage. Both are sorted.
func keepCounts(fresh, old []cluster.Queue) []cluster.Queue {
	for i := range fresh {
		q := &fresh[i]
		for len(old) > 0 && old[0].Compare(q.QueueID) < 0 {
			old = old[1:]
		}
		if len(old) > 0 && old[0].QueueID == q.QueueID && (q.Reports() || !old[0].Reports()) {
			q.Messages, q.Ready, q.Unacked, q.Trend = old[0].Messages, old[0].Ready, old[0].Unacked, old[0].Trend
		}
	}
	return fresh
}

// PoliciesInForce gives the effective policy definition of each queue in a vhost that reports one.
// 4.x has them in the light listing; before that they trail with the statistics.
func (c queuesAPI) PoliciesInForce(ctx context.Context, vhost string) (map[string]cluster.Table, error) {
	type row struct {
		Name      string                     `json:"name"`
		Effective cluster.Opt[cluster.Table] `json:"effective_policy_definition"`
	}
	inForce := map[string]cluster.Table{}
	for _, query := range []string{"&disable_stats=true", ""} {
		rows, err := list(ctx, c.api, Path("queues", vhost)+"?columns=name,effective_policy_definition"+query, same[row])
		if err != nil {
			return nil, err
		}
		for _, r := range rows {
			if _, known := inForce[r.Name]; r.Effective.Known && !known {
				inForce[r.Name] = r.Effective.Value
			}
		}
		if len(inForce) == len(rows) {
			break
		}
	}
	return inForce, nil
}

func queuePath(id cluster.QueueID) string  { return Path("queues", id.Vhost, id.Name) }
func quorumPath(id cluster.QueueID) string { return Path("queues", "quorum", id.Vhost, id.Name) }

// AddMember adds a member to a quorum queue. It returns before the member has caught up.
func (c queuesAPI) AddMember(ctx context.Context, id cluster.QueueID, node string) error {
	return c.Write(ctx, http.MethodPost, quorumPath(id)+"/replicas/add", map[string]string{"node": node})
}

// DeleteMember removes a member, even when that costs the queue its majority.
func (c queuesAPI) DeleteMember(ctx context.Context, id cluster.QueueID, node string) error {
	return c.Write(ctx, http.MethodDelete, quorumPath(id)+"/replicas/delete", map[string]string{"node": node})
}

// Rebalance starts the broker's rebalance of all leaders, which runs in the background.
func (c queuesAPI) Rebalance(ctx context.Context) error {
	return written(c.library(ctx).RebalanceQueues())
}

// DeclareQueue declares a queue, whose type is the argument x-queue-type.
func (c queuesAPI) DeclareQueue(
	ctx context.Context, id cluster.QueueID, durable, autoDelete bool, arguments cluster.Table,
) error {
	body := declaration{Durable: durable, AutoDelete: autoDelete, Arguments: arguments}
	return c.Write(ctx, http.MethodPut, queuePath(id), body)
}

// DeleteQueue removes a queue. Only a classic queue can be deleted on the condition that it is empty and unused.
func (c queuesAPI) DeleteQueue(ctx context.Context, id cluster.QueueID, ifIdle bool) error {
	path := queuePath(id)
	if ifIdle {
		path += "?if-empty=true&if-unused=true"
	}
	return absentIsEmpty(c.Write(ctx, http.MethodDelete, path, nil))
}

// PurgeQueue discards a queue's ready messages.
func (c queuesAPI) PurgeQueue(ctx context.Context, id cluster.QueueID) error {
	return c.Write(ctx, http.MethodDelete, queuePath(id)+"/contents", nil)
}

// QueueBindings lists the bindings to a queue, without the default exchange's.
func (c queuesAPI) QueueBindings(ctx context.Context, id cluster.QueueID) ([]cluster.Binding, error) {
	return listBindings(ctx, c.api, queuePath(id)+"/bindings")
}
