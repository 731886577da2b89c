package actions

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/dr"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Pair is two clusters as the operator or the config names them. Their records say which is the primary now.
type Pair struct {
	Name             string // in the config, if it is there
	Primary, Standby string
}

// Args name the pair for an action.
func (p Pair) Args() Args {
	if p.Name != "" {
		return Args{"pair": {p.Name}}
	}
	return Args{"primary": {p.Primary}, "standby": {p.Standby}}
}

// Pairs lists those that the main cluster is in, and touches no network: from the config,
// else from the records in seen, which may be old or nil, else from this host's journal.
func (s *Session) Pairs(seen *cluster.Snapshot) (pairs []Pair) {
	chosen := s.options.Context != "" || len(s.options.Flags.URLs) > 0 || s.Config().Current != "" || s.Recorded()
	for _, name := range slices.Sorted(maps.Keys(s.Config().Pairs)) {
		if named := s.Config().Pairs[name]; !chosen || s.isMain(named.Primary) || s.isMain(named.Standby) {
			pairs = append(pairs, Pair{name, named.Primary, named.Standby})
		}
	}
	if len(pairs) > 0 || s.Recorded() {
		return pairs
	}
	for _, peer := range dr.Peers(cmp.Or(seen, &cluster.Snapshot{})) {
		pair := Pair{Primary: s.Target(), Standby: s.targetOf(peer)}
		if peer.Role == plan.Primary {
			pair.Primary, pair.Standby = pair.Standby, pair.Primary
		}
		if !slices.Contains(pairs, pair) {
			pairs = append(pairs, pair)
		}
	}
	if len(pairs) > 0 || seen.Has(cluster.PartRecords) && seen.Reachable() || s.Journal() == nil {
		return pairs
	}
	runs, _ := s.Journal().List() // a journal that cannot be read names no pair
	for _, run := range runs {
		if primary, standby := run.Clusters[plan.Primary].Target, run.Clusters[plan.Standby].Target; primary != "" && (s.isMain(primary) || s.isMain(standby)) {
			return []Pair{{Primary: primary, Standby: standby}}
		}
	}
	return nil
}

func (s *Session) isMain(target string) bool {
	conn, err := s.conn(target)
	return err == nil && target != "" && (conn == s.main || conn.Access.Shares(s.main.Access))
}

// targetOf prefers a context for the cluster that a record names, since that has the password.
func (s *Session) targetOf(peer dr.Peer) string {
	var urls []string
	for _, raw := range peer.URLs {
		if u, err := url.Parse(raw); err == nil {
			u.User = url.User(peer.User)
			urls = append(urls, u.String())
		}
	}
	for _, name := range s.Config().Names() {
		if conn, err := s.conn(name); err == nil && slices.ContainsFunc(conn.Access.URLs, func(u *url.URL) bool { return slices.Contains(peer.URLs, u.String()) }) {
			return name
		}
	}
	return strings.Join(urls, ",")
}

// findPair resolves the parameters that name a pair. A side that is not named is the main cluster.
func (s *Session) findPair(ctx context.Context, args Args) (Pair, error) {
	name, primary, standby := args.Text("pair"), args.Text("primary"), args.Text("standby")
	switch {
	case name != "" && primary+standby != "":
		return Pair{}, plan.BadInput("--pair names both clusters; leave out --primary and --standby")
	case name != "":
		named, err := s.Config().Pair(name)
		if err != nil {
			return Pair{}, plan.BadInput("%w", err)
		}
		return Pair{name, named.Primary, named.Standby}, nil
	case primary+standby != "":
		return Pair{Primary: cmp.Or(primary, s.Target()), Standby: cmp.Or(standby, s.Target())}, nil
	}
	pairs := slices.DeleteFunc(s.Pairs(nil), func(p Pair) bool { return p.Name == "" })
	if len(pairs) == 0 {
		seen, err := s.Observe(ctx, "", cluster.Want{Parts: []cluster.Part{cluster.PartRecords}})
		if err != nil && !errors.Is(err, ErrUnreachable) {
			return Pair{}, err
		}
		if faults := dr.UnreadablePairs(seen); len(faults) > 0 {
			return Pair{}, plan.BadInput("name the clusters with --primary and --standby, since %w", faults[0])
		}
		pairs = s.Pairs(seen)
	}
	if len(pairs) != 1 {
		return Pair{}, plan.BadInput("%s is in %s that warren knows of; name the clusters with --primary and --standby, or with --pair", s.main.Access.Name, text.Count(len(pairs), "pair"))
	}
	return pairs[0], nil
}

// impairedLimit bounds the reading of a cluster that may be half lost, whose statistics then hang for a minute.
const impairedLimit = 15 * time.Second

// readPair reads both clusters as they were named. One that does not answer is a fact, and two are an error.
func (s *Session) readPair(ctx context.Context, pair Pair, patient bool) (plan.Observation, error) {
	if s.Recorded() {
		return plan.Observation{}, plan.BadInput("a recording holds one cluster, and DR needs two; leave out --from")
	}
	o, err := s.observe(ctx, look{role: plan.Primary, target: pair.Primary, mayBeLost: true}, look{role: plan.Standby, target: pair.Standby, mayBeLost: true})
	if err != nil {
		return o, err
	}
	if primary, standby := o.Sides[plan.Primary], o.Sides[plan.Standby]; !primary.Reachable() && !standby.Reachable() {
		return o, errors.New("neither cluster answers: " + primary.Readings[cluster.PartOverview].Error + "; " + standby.Readings[cluster.PartOverview].Error)
	}
	return s.extendPair(ctx, o, cluster.Want{Parts: dr.Parts()}, patient)
}

// extendPair reads more of the sides that answer. Unless patient, it does without what comes late.
func (s *Session) extendPair(ctx context.Context, o plan.Observation, want cluster.Want, patient bool) (plan.Observation, error) {
	limited := ctx
	if !patient {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeoutCause(ctx, impairedLimit, errors.New("no answer came in time; a node may be frozen"))
		defer cancel()
	}
	roles := []plan.Role{plan.Primary, plan.Standby}
	sides := make([]plan.Side, len(roles))
	var wg sync.WaitGroup
	for i, role := range roles {
		sides[i] = o.Sides[role]
		if conn, err := s.conn(sides[i].Target); err == nil && sides[i].Reachable() {
			// What failed is in the Snapshot.
			wg.Go(func() { sides[i].Snapshot, _ = conn.Broker.Extend(limited, sides[i].Snapshot, want) })
		}
	}
	wg.Wait()
	o.Sides = map[plan.Role]plan.Side{roles[0]: sides[0], roles[1]: sides[1]}
	return o, ctx.Err()
}

// observePair observes for an action, and settles its vhost. An action that needs
// the topology is a planned one, and waits for it; any other is for an emergency.
func observePair(topology bool) func(context.Context, *Session, Args) (plan.Observation, error) {
	return func(ctx context.Context, s *Session, args Args) (plan.Observation, error) {
		pair, err := s.findPair(ctx, args)
		if err != nil {
			return plan.Observation{}, err
		}
		o, err := s.readPair(ctx, pair, topology)
		if err != nil {
			return o, err
		}
		vhost, err := chooseVhost(o, args)
		if err != nil {
			return o, err
		}
		if args["vhost"] = []string{vhost}; pair.Name != "" {
			args["pair"] = []string{pair.Name}
		} else {
			args["primary"], args["standby"] = []string{o.Sides[plan.Primary].Target}, []string{o.Sides[plan.Standby].Target}
		}
		if topology {
			o, err = s.extendPair(ctx, o, cluster.Want{Parts: dr.VhostParts(), Vhost: vhost}, true)
		}
		return dr.Orient(o, vhost), err
	}
}

// observeCounted is observePair for a planned action that moves messages. The count
// also shows, before anything changes, whether AMQP leads to each cluster.
func observeCounted(ctx context.Context, s *Session, args Args) (plan.Observation, error) {
	o, err := observePair(true)(ctx, s, args)
	for role, side := range o.Sides {
		if err == nil && side.Reachable() {
			side.Snapshot, err = s.countVhost(ctx, side, args.Text("vhost"))
			o.Sides[role] = side
		}
	}
	return o, err
}

// observeFailover makes do with the statistics of a cluster that cannot be counted at once.
func observeFailover(ctx context.Context, s *Session, args Args) (plan.Observation, error) {
	const patience = 2 * time.Second
	o, err := observePair(false)(ctx, s, args)
	for role, side := range o.Sides {
		if err != nil || !side.Reachable() {
			continue
		}
		brief, cancel := context.WithTimeout(ctx, patience)
		if counted, err := s.countVhost(brief, side, args.Text("vhost")); err == nil && counted.AMQPFault == "" {
			side.Snapshot = counted
			o.Sides[role] = side
		}
		cancel()
	}
	return o, cmp.Or(err, ctx.Err())
}

func (s *Session) countVhost(ctx context.Context, side plan.Side, vhost string) (*cluster.Snapshot, error) {
	conn, _ := s.conn(side.Target) // it has just been read
	counting := cluster.Counting{Quick: true}
	for _, q := range side.Queues {
		if q.Vhost == vhost && !q.Exclusive && q.Type != cluster.Stream {
			counting.Queues = append(counting.Queues, q.QueueID)
		}
	}
	counted, err := conn.Extend(ctx, side.Snapshot, cluster.Want{Count: counting})
	if err != nil {
		return nil, err
	}
	// A dead letter may just have been on its way.
	counting.Quick, counting.Queues = false, slices.DeleteFunc(counting.Queues, func(id cluster.QueueID) bool {
		q, _ := counted.Queue(id)
		return q.Holdings().Held.Value == 0
	})
	return conn.Extend(ctx, counted, cluster.Want{Count: counting})
}

func chooseVhost(o plan.Observation, args Args) (string, error) {
	if vhost := args.Text("vhost"); vhost != "" {
		return vhost, checkVhost(o, vhost)
	}
	paired := dr.Vhosts(o)
	if _, inDefault := o.Sides[plan.Primary].Queue(cluster.QueueID{Vhost: "/", Name: args.Text("queue")}); inDefault || len(paired) == 0 {
		return "/", nil
	}
	if len(paired) > 1 {
		return "", plan.BadInput("the clusters are a pair for the vhosts %s; name one with --vhost", text.List(paired, 9))
	}
	return paired[0], nil
}

func checkVhost(o plan.Observation, name string) error {
	for _, side := range o.Sides {
		unread := side.Reachable() && !side.Has(cluster.PartVhosts)
		if unread || side.HasVhost(name) {
			return nil
		}
	}
	return plan.BadInput("no cluster of the pair that answers has a vhost %q; correct --vhost", name)
}
