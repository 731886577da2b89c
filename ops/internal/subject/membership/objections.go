package membership

import (
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// objection is something against changing one queue. Its value is the id of its check.
type objection string

const (
	none           objection = ""
	losesMajority  objection = "loses-majority"
	noMajority     objection = "no-majority"
	noLeader       objection = "no-leader"
	lastMember     objection = "last-member"
	tooSmall       objection = "group-too-small"
	stallsConfirms objection = "stalls-confirms"
	catchUpUnknown objection = "catch-up-unknown"

	catchUpUnseen objection = "catch-up-unseen"
	notReplaced   objection = "not-replaced"
	evenSize      objection = "even-group"
	pairStalls    objection = "second-member"
	overSized     objection = "over-sized"
	cannotGrow    objection = "cannot-grow"
	notQuorum     objection = "other-queues-stay"
)

type wording struct {
	id      objection
	verdict plan.Verdict
	// one and many follow "1 queue" and "3 queues".
	one, many string
	remedy    string
	// leavesOut means that the queue gets no steps, so that to accept the block is to go on without it.
	leavesOut bool
}

var wordings = []wording{
	{losesMajority, plan.Block, "would lose its majority", "would lose their majority",
		"bring the missing members back, or replace them first with shrink --replace", true},
	{noMajority, plan.Block, "has no majority, so its members cannot be changed", "have no majority, so their members cannot be changed",
		"start or revive the missing nodes first", true},
	{noLeader, plan.Block, "has no leader, so its members cannot be changed", "have no leader, so their members cannot be changed",
		"wait for the election to end", true},
	{lastMember, plan.Block, "has no other member", "have no other member",
		"add a member elsewhere first, as shrink --replace does", true},
	{tooSmall, plan.Block, "would be left with fewer than three members, and could not lose a node", "would be left with fewer than three members, and could not lose a node",
		"add a member elsewhere first, as shrink --replace does", false},
	{stallsConfirms, plan.Block, "would stop confirming until its new member has caught up", "would stop confirming until their new members have caught up",
		"bring the missing members back, or replace them with shrink --replace", false},
	{catchUpUnknown, plan.Block, "may have a member that is still catching up; the broker cannot tell", "may have members that are still catching up; the broker cannot tell",
		"remove dead members first (the broker reports catch-up from 3.13.7, and only while every member's node is up)", false},
	{catchUpUnseen, plan.Warn, "gets a member whose catch-up the broker cannot report", "get members whose catch-up the broker cannot report", "", false},
	{notReplaced, plan.Warn, "has no other node to go to, and only shrinks", "have no other node to go to, and only shrink", "", false},
	{evenSize, plan.Warn, "will have an even number of members, which survives no more losses than one fewer", "will have an even number of members, which survives no more losses than one fewer", "", false},
	{pairStalls, plan.Warn, "stops confirming while its second member copies the backlog", "stop confirming while their second members copy the backlog", "", false},
	{overSized, plan.Warn, "has more members than its target, and is left as it is", "have more members than their target, and are left as they are", "remove members with delete-member", false},
	{cannotGrow, plan.Warn, "stays below its target", "stay below their target", "", false},
	{notQuorum, plan.Warn, "of another type stays on the node", "of other types stay on the node", "the runbook decommission-node moves streams too", false},
}

func (o objection) wording() wording {
	for _, w := range wordings {
		if w.id == o {
			return w
		}
	}
	return wording{}
}

func (o objection) sentence(queues int) string {
	return text.Count(queues, "queue") + " " + text.Agree(queues, o.wording().one, o.wording().many)
}
