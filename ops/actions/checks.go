package actions

import (
	"regexp"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

func checkWritable(p *plan.Plan, side plan.Side) {
	if side.ReadOnly {
		p.Refuse("read-only", "drop --read-only, or read_only from the context", "%s is open in read-only mode", side.Context)
	}
	// Only administrators and policymakers may read the records.
	if side.Readings[cluster.PartRecords].Denied {
		p.Refuse(notAdministrator, "connect as a user with the administrator tag, or for changes within a vhost the "+
			"policymaker tag", "User %s may watch %s but not make this change", side.User, side.Context)
	}
}

// refuseSplits reports whether the URLs of one of the roles lead to two clusters, and has the plan say so once.
func refuseSplits(p *plan.Plan, o plan.Observation, roles ...plan.Role) bool {
	const id = "one-cluster"
	for _, role := range roles {
		side := o.Sides[role]
		if side.Snapshot == nil {
			continue
		}
		if split, found := side.Split(); found {
			if !slices.ContainsFunc(p.Checks, func(c plan.Check) bool { return c.ID == id }) {
				p.Refuse(id, split.Remedy, "%s", split.Summary)
			}
			return true
		}
	}
	return false
}

// slashed finds, in a step's arguments, a name with a / in it.
var slashed = regexp.MustCompile(`(?i)"(vhost|name|queue)":"[^"]*/`)

// checkProxy refuses at once what the broker's adapter would refuse step by step.
func checkProxy(p *plan.Plan, role plan.Role, side plan.Side) {
	answering := slice.Filter(side.Probes, func(probe cluster.Probe) bool { return probe.Error == "" })
	if len(answering) == 0 || slices.ContainsFunc(answering, func(probe cluster.Probe) bool { return !probe.Garbles }) {
		return
	}
	for step := range p.Steps() {
		if step.Role == role && slashed.Match(step.Args) {
			p.Refuse("proxy", cluster.ProxyCure, "A proxy at %s decodes %%2F in a path, so it cannot reach what has / "+
				"in its name or vhost", answering[0].URL)
			return
		}
	}
}

// checkSilence blocks what is done to nodes or members while one does not answer. Anything else is blocked only by
// what it could not read, so that relief and a failover need not wait for the cluster to give the node up.
func checkSilence(p *plan.Plan, o plan.Observation, need catalogue.Need) {
	verdict := plan.Warn
	if need == catalogue.NeedsNode || need == catalogue.NeedsMembers {
		verdict = plan.Block
	}
	for _, role := range slice.Keys(o.Sides) {
		if side := o.Sides[role]; side.Snapshot != nil {
			observe.CheckSilence(p, side.Snapshot, verdict)
		}
	}
}

// checkVersion warns and does not block, since the upgrade that brings a new series needs warren too.
func checkVersion(p *plan.Plan, side plan.Side) {
	if v := side.NewestVersion(); v.Known() && v.Support() == cluster.Unknown {
		p.Warn("unknown-version", "update warren, or rehearse this with `warren lab up --broker-home DIR`",
			"%s runs RabbitMQ %s, and this warren's checks know only up to %s", side.Context, v, cluster.NewestKnown)
	}
}
