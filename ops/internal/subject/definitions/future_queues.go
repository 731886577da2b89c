package definitions

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
)

// This file is about the queues that clients declare later. They have no names yet, so it reasons from patterns.

var anchoredPrefix = regexp.MustCompile(`^\^((?:[\w/:@ -]|\\[^\w])*)(.?)`)

// prefixOf is the text with which every name that matches a pattern starts, as far as that is plain to see.
func prefixOf(pattern string) string {
	match := anchoredPrefix.FindStringSubmatch(pattern)
	if match == nil || strings.Contains(pattern, "|") || strings.Contains(match[1], `\\`) {
		return ""
	}
	prefix := strings.ReplaceAll(match[1], `\`, "")
	if prefix != "" && strings.ContainsAny(match[2], "?*{") { // which make the last character optional
		return prefix[:len(prefix)-1]
	}
	return prefix
}

// mayOverlap is false where no name can match the patterns of both.
func mayOverlap(a, b *draft) bool {
	return a != b && a.Vhost == b.Vhost && (strings.HasPrefix(a.prefix, b.prefix) || strings.HasPrefix(b.prefix, a.prefix))
}

// matchesAll reports whether a pattern is meant for every name that a client may choose.
func matchesAll(pattern string) bool {
	compiled, err := cluster.CompilePattern(pattern)
	return err == nil && !slices.ContainsFunc([]string{"a", "Zq", "7", "k.v-w_y:0/ é"}, func(name string) bool {
		matched, _ := compiled.Match(name)
		return !matched
	})
}

func fits(p *cluster.Policy, t cluster.QueueType, v cluster.Version) bool {
	return p.Covers(t) && p.Definition.Among(t.UnsupportedKeys(v)) == nil
}

// Mirroring reports whether a policy would mirror a classic queue that it won for, on a version.
func Mirroring(p *cluster.Policy, v cluster.Version) bool {
	return p.Definition.Has("ha-mode") && fits(p, cluster.Classic, v) && !v.AtLeast(4, 0, 0)
}

// chooseDefaults makes quorum the default type of each vhost in which what clients declare was mirrored. It
// does not where a durable classic queue is left, which its clients could then no longer declare.
func (c *converter) chooseDefaults() {
	c.Vhosts = slices.Clone(c.source.Vhosts)
	if !c.options.setDefaults || !c.target.AtLeast(3, 11, 0) {
		return
	}
	wanted := map[string]bool{}
	for i := range c.source.Policies {
		if p := &c.source.Policies[i]; Mirroring(p, c.before.Version()) && (c.options.All || matchesAll(p.Pattern)) {
			wanted[p.Vhost] = true
		}
	}
	for i := range c.Queues {
		if c.converted(i) {
			wanted[c.Queues[i].Vhost] = true
		}
	}
	for i := range c.Queues {
		if q := &c.Queues[i]; q.Type == cluster.Classic && StaysClassic(q) == "" {
			delete(wanted, q.Vhost)
		}
	}
	for i := range c.Vhosts {
		if v := &c.Vhosts[i]; wanted[v.Name] && (v.DefaultQueueType == "" || v.DefaultQueueType == cluster.Classic) {
			v.DefaultQueueType = cluster.Quorum
			c.newDefault[v.Name] = true
			c.Changes = append(c.Changes, Change{Kind: "vhost", Name: v.Name, Text: "default queue type set to quorum: " +
				"the queues that clients declare would otherwise be single copies"})
			c.Notes = append(c.Notes, Change{Kind: "vhost", Name: v.Name, Text: "a queue that a client declares " +
				"transient, auto-delete or classic is still a single copy, and one with x-max-priority or x-queue-mode " +
				"is refused unless it asks for classic; audit the live cluster to find those clients"})
		}
	}
}

// servesFutureQueues reports whether what clients declare under a policy is to be a quorum queue from now on.
func (c *converter) servesFutureQueues(d *draft) bool {
	version := c.before.Version()
	if !fits(d.old, cluster.Classic, version) {
		return false
	}
	return c.newDefault[d.Vhost] || Mirroring(d.old, version) || slices.ContainsFunc(c.mirroring, func(other *draft) bool {
		return other.Operator != d.Operator && mayOverlap(d, other)
	})
}

// keepShields keeps each emptied policy that stands between names of the future and a lower policy's settings,
// and reports whether there was one.
func (c *converter) keepShields() (kept bool) {
	for _, d := range c.drafts {
		if !d.emptied {
			continue
		}
		if i := slices.IndexFunc(c.drafts, func(lower *draft) bool { return c.shields(d, lower) }); i >= 0 {
			kept = c.keepEmptied(d.old, c.drafts[i].old) || kept
		}
	}
	return kept
}

// shields reports whether lower would do something to a queue or an exchange for which d used to win.
func (c *converter) shields(d, lower *draft) bool {
	if lower.old == nil || lower.Operator != d.Operator || lower.Priority >= d.Priority || !mayOverlap(d, lower) {
		return false
	}
	exchanges := func(p *cluster.Policy) bool { return p.ApplyTo == "all" || p.ApplyTo == "exchanges" }
	if exchanges(d.old) && exchanges(lower.old) && lower.Definition.Among(exchangeKeys) != nil {
		return true
	}
	version := c.before.Version()
	return fits(d.old, cluster.Classic, version) && fits(lower.old, cluster.Classic, version) &&
		!onlyStorage(lower.Definition.Without(append(cluster.MirroringKeys(), "alternate-exchange")...))
}

// storageKeys say only how and where a classic queue is stored.
var storageKeys = []string{"queue-version", "queue-mode", "queue-master-locator"}

func onlyStorage(definition cluster.Table) bool { return len(definition.Without(storageKeys...)) == 0 }

// noteFutureQueues says what the conversion could not do for the queues that clients declare.
func (c *converter) noteFutureQueues() {
	listed := map[string]bool{}
	for i := range c.Queues {
		listed[c.Queues[i].Vhost] = true
	}
	say := func(lost bool, d *draft, format string, args ...any) {
		if change := aboutPolicy(&d.Policy, fmt.Sprintf(format, args...)); lost {
			c.Losses = append(c.Losses, change)
		} else {
			c.Notes = append(c.Notes, change)
		}
	}
	for _, d := range c.mirroring {
		if c.defaultOf(d.Vhost) != cluster.Quorum {
			say(!listed[d.Vhost], d, "the queues that clients declare under it become single copies, "+
				"unless they ask for x-queue-type quorum; %s", c.wayToQuorum())
		}
	}
	for _, d := range c.drafts {
		if !d.forFuture {
			continue
		}
		if d.old.Definition.Text("overflow") == cluster.RejectPublishDLX && !d.forConverted {
			say(!listed[d.Vhost], d, // a client may name the dead-letter exchange in an argument
				"a quorum queue declared under it will not dead-letter what it refuses, as reject-publish-dlx did")
		}
		for _, rival := range c.rivalsOf(d) {
			switch competes := rival.Operator == d.Operator && !d.emptied; {
			case competes && rival.Priority == d.Priority && (d.Covers(cluster.Quorum) || d.twinned):
				say(rival.Pattern == d.Pattern || matchesAll(rival.Pattern) || matchesAll(d.Pattern), d, "it ties with %s for "+
					"a quorum queue declared later that matches both; give them distinct priorities", rival.Name)
			case competes:
				say(false, d, "a quorum queue declared later that also matches %s gets the settings of only one of them; "+
					"join the two if it needs both", rival.Name)
			case Mirroring(d.old, c.before.Version()):
				say(false, d, "a quorum queue declared later that also matches %s gets its settings, "+
					"which mirrored queues did not", rival.Name)
			}
		}
	}
}

// rivalsOf are the policies that passed over the classic queues under d, and can reach quorum queues there.
func (c *converter) rivalsOf(d *draft) (rivals []*draft) {
	for _, other := range c.drafts {
		if other.old != nil && !other.emptied && mayOverlap(d, other) && !other.Definition.Equal(d.Definition) &&
			fits(&other.Policy, cluster.Quorum, c.target) && !fits(other.old, cluster.Classic, c.before.Version()) {
			rivals = append(rivals, other)
		}
	}
	return rivals
}

func (c *converter) defaultOf(vhost string) cluster.QueueType {
	if i := slices.IndexFunc(c.Vhosts, func(v cluster.Vhost) bool { return v.Name == vhost }); i >= 0 {
		return c.Vhosts[i].DefaultQueueType
	}
	return ""
}

func (c *converter) wayToQuorum() string {
	switch {
	case !c.target.AtLeast(3, 11, 0):
		return "a vhost has a default queue type only from 3.11 on"
	case !c.options.setDefaults:
		return "this file cannot set its vhost's default queue type, so run `warren fix T1` after the import"
	}
	return "--all makes quorum the vhost's default queue type"
}
