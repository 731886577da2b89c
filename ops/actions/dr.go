package actions

import (
	"context"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/internal/subject/dr"
	"github.com/warren/warren/ops/plan"
)

// PairParams name a DR pair and its vhost, for every dr command.
func PairParams() []Param {
	return []Param{
		{Name: "vhost", Short: "p", Kind: Vhost, Help: "the vhost, unless the pair has only one"},
		{Name: "pair", Kind: Text, Shape: "NAME", Help: "a pair from the config, in place of --primary and --standby"},
		{Name: "primary", Kind: Target, Help: "the primary: a context or a management URL"},
		{Name: "standby", Kind: Target, Help: "the standby: a context or a management URL"},
	}
}

var (
	selectionParams = []Param{
		{Name: "queue", Kind: Queue, Positional: true, Repeated: true, Help: "the queues"},
		{Name: "queue-pattern", Kind: Pattern, Help: "also the queues whose names match"},
	}
	modeParam = Param{Name: "mode", Kind: Choice, Choices: []string{string(dr.Copy), string(dr.Move)},
		Help: "copy (the default) taps the bindings; move shovels the queue itself"}
	linkParams = []Param{
		{Name: "max-length", Kind: Int, Help: "the newest messages that the standby keeps of each copy (default " + strconv.Itoa(dr.DefaultCopyLength) + ")"},
		{Name: "tap-length", Kind: Int, Help: "the newest messages that a tap keeps while its link is down (default " + strconv.Itoa(dr.DefaultTapLength) + ")"},
		{Name: "link-address", Kind: Text, Shape: "HOST:PORT", Repeated: true, Help: "a node of the primary as the standby sees it, with or without the port; repeat it"},
		{Name: "link-user", Kind: Text, Shape: "NAME", Help: "your own user for the link, with its password in " + dr.PasswordVariable},
		{Name: "link-password-file", Kind: Text, Shape: "FILE", Help: "a file with that user's password"},
		{Name: "link-ca-file", Kind: Text, Shape: "PATH", Help: "the primary's CA, as a path on the standby's nodes (default: warren's own path)"},
		{Name: "link-cert-file", Kind: Text, Shape: "PATH", Help: "the link's client certificate, as a path on the standby's nodes"},
		{Name: "link-key-file", Kind: Text, Shape: "PATH", Help: "that certificate's key, as a path on the standby's nodes"},
		{Name: "link-plain", Kind: Bool, Help: "use amqp although the primary offers amqps"},
	}
	shovelParam = Param{Name: "shovel", Kind: Text, Shape: "NAME", Repeated: true, Help: "of the shovels that warren did not make, take only this one for a link; repeat it"}
)

func drActions() []Action {
	return append(protectionActions(), roleActions()...)
}

func protectionActions() []Action {
	return []Action{{
		Name: "dr protect", Summary: "Keep queues' messages on a standby cluster", Subjects: []Subject{OnPair, OnQueue},
		Help: `The standby gets the queues, what clients need of the topology, and a link for
each queue. Its application users are fenced until it is promoted. Without
queues, it repairs what has drifted or stopped. docs/dr.md says what each mode
guarantees.`,
		Example: `  warren dr protect orders payments --vhost shop --primary eu --standby us
  warren dr protect --queue-pattern '.*' --vhost shop --pair shop`,
		Params: slices.Concat(selectionParams, []Param{modeParam}, PairParams(), linkParams),
		unavailable: func(_ *cluster.Snapshot, q *cluster.Queue, _ *cluster.Node) string {
			switch {
			case q != nil && q.Type == cluster.Stream:
				return "a link cannot follow a stream"
			case q != nil && definitions.Ineligible(q) != "":
				return "it is " + definitions.Ineligible(q)
			}
			return ""
		},
		observe: observeProtection,
		plan: func(o plan.Observation, args Args) (plan.Plan, error) {
			return dr.Protect(o, args.Text("vhost"), protectionOf(args))
		},
	}, {
		Name: "dr unprotect", Summary: "End the protection of queues, losing no message", Subjects: []Subject{OnPair},
		Help: `Without queues, it ends that of the whole vhost and lifts the standby's fence.
Messages that a link has moved go back to the primary; copies stay where they are.`,
		Params:  slices.Concat(selectionParams, PairParams()),
		observe: observeCounted,
		plan: func(o plan.Observation, args Args) (plan.Plan, error) {
			return dr.Unprotect(o, args.Text("vhost"), protectionOf(args).Selection)
		},
	}}
}

func roleActions() []Action {
	return []Action{{
		Name: "dr switchover", Summary: "Make the standby the primary, losing and replaying nothing", Subjects: []Subject{OnPair},
		Help: `It fences the primary's applications, moves their unprocessed messages over, and
lets them into the standby. If it stops half way, run it again, or roll it back.`,
		Params: append(PairParams(), shovelParam), observe: observeCounted,
		plan: func(o plan.Observation, args Args) (plan.Plan, error) {
			return dr.Switchover(o, args.Text("vhost"), args["shovel"])
		},
	}, {
		Name: "dr failover", Summary: "Promote the standby when the primary is lost", Subjects: []Subject{OnPair},
		Help: `It is refused while the primary is healthy, and while the standby's link still
reaches it. It works with any shovel on the standby that pulls from the primary.`,
		Example: "  warren dr failover --primary eu --standby us --vhost shop",
		Params:  append(PairParams(), shovelParam), observe: observeFailover,
		plan: func(o plan.Observation, args Args) (plan.Plan, error) {
			return dr.Failover(o, args.Text("vhost"), args["shovel"])
		},
	}, {
		Name: "dr failback", Summary: "Make the old primary the standby of the promoted cluster", Subjects: []Subject{OnPair},
		Help: `It fences the old primary, sets what that still holds aside, and builds the
reverse link. The --link flags describe the way to the promoted cluster. A
switchover then returns the roles.`,
		Params: slices.Concat(PairParams(), []Param{modeParam}, linkParams), observe: observeProtection,
		plan: func(o plan.Observation, args Args) (plan.Plan, error) {
			return dr.Failback(o, args.Text("vhost"), protectionOf(args))
		},
	}, {
		Name: "dr fence", Summary: "Shut applications out of an old primary that has come back", Subjects: []Subject{OnPair},
		Params: PairParams(), observe: observePair(false),
		plan: func(o plan.Observation, args Args) (plan.Plan, error) { return dr.Fence(o, args.Text("vhost")), nil },
	}, {
		Name: "dr unfence", Summary: "Lift warren's fence, whoever put it up", Subjects: []Subject{OnPair},
		Params: append(PairParams(), Param{Name: "on", Kind: Choice, Choices: []string{string(plan.Standby), string(plan.Primary)},
			Default: string(plan.Standby), Help: "the cluster, by the role that it has now"}),
		observe: observePair(false),
		plan: func(o plan.Observation, args Args) (plan.Plan, error) {
			return dr.Unfence(o, args.Text("vhost"), plan.Role(args.Text("on"))), nil
		},
	}, {
		Name: "dr probe", Summary: "Prove with a test message that the present primary serves", Subjects: []Subject{OnPair},
		Params: PairParams(), observe: observePair(false),
		plan: func(o plan.Observation, args Args) (plan.Plan, error) { return dr.Probe(o, args.Text("vhost")), nil },
	}}
}

func protectionOf(args Args) dr.Protection {
	return dr.Protection{
		Selection: dr.Selection{Queues: args["queue"], Pattern: args.Text("queue-pattern")},
		Mode:      dr.Mode(args.Text("mode")), CopyLength: int64(intOf(args, "max-length")), TapLength: int64(intOf(args, "tap-length")),
		Upstream: dr.Upstream{
			Addresses: args["link-address"], User: args.Text("link-user"), PasswordFile: args.Text("link-password-file"), Plain: args.Bool("link-plain"),
			CAFile: args.Text("link-ca-file"), CertFile: args.Text("link-cert-file"), KeyFile: args.Text("link-key-file"),
		},
	}
}

func observeProtection(ctx context.Context, s *Session, args Args) (plan.Observation, error) {
	for _, bound := range []string{"max-length", "tap-length"} {
		if args.Text(bound) != "" && intOf(args, bound) == 0 {
			return plan.Observation{}, plan.BadInput("--%s 0 would keep nothing; give 1 or more", bound)
		}
	}
	if file := args.Text("link-password-file"); file != "" {
		args["link-password-file"] = []string{absolute(file)} // a resumed run may start elsewhere
	}
	if err := protectionOf(args).Check(); err != nil {
		return plan.Observation{}, plan.BadInput("%w", err)
	}
	o, err := observeCounted(ctx, s, args)
	if err != nil || args.Text("link-ca-file") != "" || args.Bool("link-plain") || dr.RouteKnown(o, args.Text("vhost")) {
		return o, err
	}
	conn, err := s.conn(o.Sides[plan.Primary].Target)
	if err == nil && conn.Access.CAFile != "" {
		args["link-ca-file"] = []string{absolute(conn.Access.CAFile)}
	}
	return o, err
}

func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
}

func init() { register(drActions()) }
