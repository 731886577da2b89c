package definitions

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
)

// draft is a policy as it will be, with what was done to it.
type draft struct {
	cluster.Policy
	old     *cluster.Policy // nil for one that is added
	prefix  string          // of every name that it matches
	changes []string
	// forConverted and forClassic say for which queues the policy won.
	forConverted, forClassic bool
	// forFuture says that it is to serve the quorum queues that clients declare in place of classic ones.
	forFuture bool
	twinned   bool
	// emptied drafts are deleted, unless they must stay to keep a lower policy from winning.
	emptied bool
}

// placeholder is a definition that every queue type accepts and that does nothing to messages.
func placeholder() cluster.Table { return cluster.Table{"queue-version": int64(2)} }

func (c *converter) hasPlaceholder() bool { return c.target.AtLeast(3, 10, 0) }

func (c *converter) draftPolicies() {
	c.draftOf, c.names = map[*cluster.Policy]*draft{}, map[cluster.PolicyID]bool{}
	for i := range c.source.Policies {
		p := &c.source.Policies[i]
		d := &draft{Policy: *p, old: p, prefix: prefixOf(p.Pattern)}
		if Mirroring(p, c.before.Version()) {
			c.mirroring = append(c.mirroring, d)
		}
		c.drafts, c.draftOf[p], c.names[p.ID()] = append(c.drafts, d), d, true
	}
	for i, was := range c.was {
		for _, winner := range []*cluster.Policy{was.Policy, was.Operator} {
			if d := c.draftOf[winner]; d != nil {
				d.forConverted = d.forConverted || c.converted(i)
				d.forClassic = d.forClassic || c.Queues[i].Type == cluster.Classic
			}
		}
	}
	for i := range c.source.Policies {
		if p := &c.source.Policies[i]; c.options.Policies == nil || c.options.Policies(p) {
			c.editPolicy(c.draftOf[p])
		}
	}
}

func (c *converter) editPolicy(d *draft) {
	e := edit{table: d.Definition}
	if keys := d.MirroringKeys(); keys != nil {
		e.note("mirroring removed (%s)", strings.Join(keys, ", "))
		e.table = e.table.Without(keys...)
	}
	e.drop("no broker accepts it in a policy", InvalidKeys(e.table)...)
	e.dropNegativeLimit("", c.target)
	if c.target.AtLeast(4, 3, 0) {
		e.drop("4.3 denies it", "queue-master-locator")
	}
	d.forFuture = c.servesFutureQueues(d)
	forQuorum := d.forConverted || d.forFuture
	if forQuorum && d.Covers(cluster.Quorum) {
		e.drop(disqualifies, "queue-mode", "queue-master-locator")
		if !d.forClassic && (d.forConverted || c.defaultOf(d.Vhost) == cluster.Quorum) {
			e.forQuorum("", c.target)
		}
	}
	if setByAmazon(d.old) && onlyStorage(e.table) {
		e.drop("the provider sets its own", storageKeys...)
	}
	d.Definition, d.changes, d.emptied = e.table, e.changes, len(e.table) == 0
	if forQuorum && !d.Covers(cluster.Quorum) {
		c.addTwin(d)
	}
}

// addTwin gives converted queues, and later ones like them, what a policy for classic queues gave them.
func (c *converter) addTwin(d *draft) {
	definition, _ := QuorumDefinition(d.Definition, c.target)
	prepared := func(other *draft) bool { // by the user, or by an earlier conversion
		return other.Vhost == d.Vhost && other.Operator == d.Operator && other.ApplyTo == "quorum_queues" &&
			other.Pattern == d.Pattern && other.Priority >= d.Priority &&
			(other.old == nil || fits(other.old, cluster.Quorum, c.target))
	}
	shields := func(lower *draft) bool { return c.shields(d, lower) }
	if onlyStorage(definition) && !slices.ContainsFunc(c.drafts, shields) || slices.ContainsFunc(c.drafts, prepared) ||
		d.Operator && c.options.FixedOperators {
		return
	}
	if len(definition) == 0 {
		definition = placeholder()
	}
	twin := d.Policy
	d.twinned = true
	twin.Name, twin.ApplyTo, twin.Definition = d.Name+"-quorum", "quorum_queues", definition
	c.add(twin, fmt.Sprintf("added: %s applies only to classic queues, and this does the same for quorum queues", d.Name))
}

func (c *converter) add(p cluster.Policy, why string) {
	for n, stem := 2, p.Name; c.names[p.ID()]; n++ {
		p.Name = fmt.Sprintf("%s-%d", stem, n)
	}
	c.names[p.ID()] = true
	c.drafts = append(c.drafts, &draft{Policy: p, changes: []string{why}})
}

// keepEmptied stops an emptied policy from being deleted, and reports whether it was going to be.
func (c *converter) keepEmptied(p *cluster.Policy, usurper *cluster.Policy) bool {
	d := c.draftOf[p]
	if d == nil || !d.emptied || usurper == nil || !c.hasPlaceholder() {
		return false
	}
	d.emptied, d.Definition = false, placeholder()
	d.changes = append(d.changes, fmt.Sprintf("kept, holding only %s: without it %s would win",
		d.Definition.Words(), usurper.Name))
	return true
}

// compile makes the drafts the conversion's policies.
func (c *converter) compile() *cluster.PolicySet {
	c.Policies = make([]cluster.Policy, 0, len(c.drafts))
	for _, d := range c.drafts {
		if !d.emptied {
			c.Policies = append(c.Policies, d.Policy)
		}
	}
	return cluster.CompilePolicies(c.Policies, c.target)
}

func (c *converter) listPolicyChanges() {
	var changes []Change
	for _, d := range c.drafts {
		for _, change := range d.changes {
			changes = append(changes, aboutPolicy(&d.Policy, change))
		}
		if d.emptied {
			changes = append(changes, aboutPolicy(&d.Policy, "deleted: nothing is left in it"))
		}
	}
	c.Changes = append(changes, c.Changes...)
}
