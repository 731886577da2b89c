package dr

import (
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// checkPrimaryRemembers blocks on a primary that has lost its data, since the standby would be made to follow it.
func (p *protection) checkPrimaryRemembers() {
	if p.record.Phase != Protected || len(p.links) == 0 && !p.byWatcher() { // a first run may have stopped early
		return
	}
	lost, users := "", p.users(p.primary)
	switch own := p.records.stored[p.primary]; {
	case own == nil:
		lost = "its record of the pair"
	case !p.primary.HasVhost(p.vhost):
		lost = "the vhost"
	case p.record.uses(Copy) && !p.primary.hasQueue(overflowQueue) && len(p.taps(p.primary).names()) == 0 &&
		slices.ContainsFunc(p.links, func(l link) bool { return l.managed() && l.mode == Copy }):
		lost = "all its taps"
	case users.exists(linkUser(p.vhost)) && !users.permitted[linkUser(p.vhost)] && len(p.links) > 0:
		lost = "the permissions of the link's user"
	default:
		return
	}
	p.Block("primary-forgot",
		"if it was built anew, use `warren dr failover --accept primary-healthy`; accept this only if it has lost no message",
		"%s has lost %s, so %s may have the only copy of the messages", p.primary, lost, p.standby)
}

func (p *protection) checkEncryption(u Upstream) {
	addresses := text.List(u.Addresses, 3)
	switch {
	case slices.ContainsFunc(u.Addresses, func(a string) bool { return !strings.HasPrefix(a, "amqps:") }):
		remedy := "give " + p.primary.Context + " a TLS listener, and name it with --link-address"
		if u.Plain {
			remedy = "give " + p.primary.Context + " a TLS listener, and leave out --link-plain"
		}
		p.Warn("link-not-encrypted", remedy, "The link's password and messages travel unencrypted, to %s", addresses)
	case u.CAFile == "" && !p.standby.version.AtLeast(4, 1, 0):
		p.Warn("link-ca", "give the path of a CA file on the standby's nodes with --link-ca-file; "+
			"if it is hosted, ask its provider", "Before 4.1 a broker does not use the system's CAs, so the link to %s "+
			"starts only if the standby's config names one for its AMQP client", addresses)
	case u.CAFile == "":
		p.Warn("link-ca", "for a private CA, give its path on the standby's nodes with --link-ca-file",
			"The link verifies %s against the system's CAs on the standby", addresses)
	default:
		p.Pass("link-encrypted", "The link verifies %s against %s, which must be on every node of %s",
			addresses, u.CAFile, p.standby)
	}
}

func (p *protection) checkLinkUser(user string) {
	switch users := p.users(p.primary); {
	case user == "":
		p.Pass("link-user", "The link logs in as %s, who can only read what it carries; its password is made when it starts",
			linkUser(p.vhost))
	case !users.exists(user):
		p.Warn("link-user", "create it, unless another backend such as LDAP knows it",
			"%s has no user %s of its own", p.primary, user)
	case !users.permitted[user]:
		sources := append([]string{tapPrefix + "*"}, p.next.names(Move)...)
		p.Block("link-user", "let it configure and read "+text.List(sources, 4),
			"The link's user %s has no permissions in vhost %s on %s", user, p.vhost, p.primary)
	}
}

func (p *protection) checkAdded() {
	consumers, entries := map[string]int{}, p.next.byName()
	for _, c := range p.primary.Consumers {
		consumers[c.Queue.Name]++
	}
	var backlog, competing, converted, filled, overfilled objects
	for _, name := range p.added {
		entry := entries[name]
		q, _ := p.primary.queue(name)
		if entry.Mode == Move && consumers[name] > 0 {
			competing.about(q.QueueID, "%s", text.Count(consumers[name], "consumer"))
		}
		if entry.Mode == Copy && q.Messages.Value > 0 {
			backlog.about(q.QueueID, "%s", messages(q.Messages))
		}
		switch there := p.standby.depth(q.QueueID); {
		case !p.standby.hasQueue(name) && q.Type != cluster.Quorum:
			_, edits := definitions.QuorumArguments(q.Arguments, p.standby.version)
			converted.about(q.QueueID, "%s", strings.Join(edits, "; "))
		case p.rejoining || entry.Mode != Copy:
		case there.Value > entry.hold(p.next.CopyLength).Int("max-length").Value:
			overfilled.about(q.QueueID, "%s", messages(there))
		case there.Value > 0:
			filled.about(q.QueueID, "%s", messages(there))
		}
	}
	p.warnOf("backlog-not-copied", backlog, "queue", "", "has a backlog, which is", "have backlogs, which are",
		"not copied: a tap gets only what is published from now on")
	p.flag(plan.Warn, "link-competes", competing, "queue", "use --mode copy",
		"The link would take messages away from the primary's consumers")
	p.warnOf("becomes-quorum", converted, "classic queue", "", "becomes a quorum queue", "become quorum queues",
		"on the standby, which refuses a client that asks for classic")
	p.flag(plan.Block, "standby-would-drop", overfilled, "queue",
		"check that --primary and --standby are the right way round; move those messages, or raise --max-length",
		"The bound on the copy would at once drop messages that %s holds", p.standby)
	verdict, remedy := plan.Warn, ""
	if p.byWatcher() { // they may be an old primary's, which nobody has processed
		verdict, remedy = plan.Block, "move or purge those messages, or protect the queue with `warren dr protect`"
	}
	p.flag(verdict, "standby-not-empty", filled, "queue", remedy,
		"What the standby holds already counts as part of the copy, and is dropped first at its bound")
}

func (p *protection) explain() {
	var held []string
	used, entries := map[Mode]bool{}, p.next.byName()
	for _, name := range p.added {
		entry := entries[name]
		if used[entry.Mode] = true; entry.Held {
			held = append(held, name)
		}
		p.change(p.primary.id(name), "unprotected", string(entry.Mode)+" to "+p.standby.Context)
	}
	if len(held) > 0 {
		p.Note("The settings of %s would expire, drop or dead-letter messages on the standby, "+
			"so those wait in %sQUEUE until a promotion.", text.List(held, 3), heldPrefix)
	}
	if used[Copy] {
		p.Note("Copy mode: a tap with each queue's bindings feeds the standby, and the primary's consumers still " +
			"get everything. What is published to the default exchange is not copied.")
		p.Note("A failover replays the standby's copy, less what `warren dr watch` has found processed. The copy is "+
			"the newest %s of each queue; an older one is lost in a failover if it was still unprocessed.",
			text.Count(p.next.CopyLength, "message"))
		p.Note("While its link is down, a tap keeps the newest %s or %s and drops the rest, so publishers never fail. "+
			"The standby never gets what was dropped.", text.Count(p.next.TapLength, "message"), text.Bytes(tapBytes))
	}
	if used[Move] {
		p.Note("Move mode: the link consumes the queue itself, so a message goes to the standby or to a consumer on " +
			"the primary, never to both. The standby has the only copy, under no bound of warren's.")
	}
	if p.StepCount() > 0 && !p.byWatcher() {
		p.explainWatcher()
		p.WayBack = "warren dr unprotect"
	}
}

func (p *protection) explainWatcher() {
	p.Note("While `warren dr watch` runs, it keeps the taps' bindings and the exchanges, bindings and policies of %s in "+
		"step with %s, without asking. It removes only what warren made, never a queue, and journals each change.",
		p.standby, p.primary)
	for _, pattern := range p.next.Patterns {
		competes := ""
		if pattern.Mode == Move {
			competes = " Its link then takes messages away from that queue's consumers."
		}
		p.Note("The watcher also protects each new queue that matches %s, in %s mode.%s",
			pattern.Source, pattern.Mode, competes)
	}
	if p.next.CopyUsers {
		p.Note("The watcher also copies the applications' users to %s, fenced, with their password hashes, tags and "+
			"permissions, and changes and deletes those copies as %s does.", p.standby, p.primary)
	}
}
