package firstaid

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// LastResort is one step for the operator, with the broker's own commands and its price. There may be no command.
type LastResort struct {
	Does     string   `json:"does"`
	Commands []string `json:"commands,omitempty"`
	Loses    string   `json:"loses,omitempty"`
}

// undecided stands in a command for a node that the operator has to look up.
const undecided = "NODE"

// lastResorts are the steps that give these queues a majority without the missing nodes. Whichever outages
// it is given, it makes the same choices, so that the steps for one queue are among those for all.
func lastResorts(s *cluster.Snapshot, of ...Outage) []LastResort {
	steps := []LastResort{}
	// In a partition the missing members are alive, and forcing a queue would make two of it.
	of = slice.Filter(of, func(o Outage) bool { return o.gone(s) })
	if len(of) == 0 || partitionOf(s) != nil || slices.ContainsFunc(missingNodes(of), cutOff(s)) {
		return steps
	}
	if idle := slice.Filter(missingNodes(of), isRunning(s)); idle != nil {
		steps = append(steps, LastResort{Does: "Revive or restart " + text.List(idle, 9) +
			", and ask again: a member there may be ahead of the others."})
	}
	for _, o := range metadataOutage(s) {
		steps = append(steps, o.forceMetadata(s)...)
	}
	of = slice.Filter(of, func(o Outage) bool { return o.Type != metadata })
	steps = append(steps, forceQueues(s, slice.Filter(of, func(o Outage) bool { return o.forcible(s) }))...)
	for _, o := range of {
		if !o.forcible(s) {
			steps = append(steps, o.giveUp(s))
		}
	}
	return steps
}

// forceMetadata keeps every survivor in the cluster: one that was left out could not have its queues forced.
func (o Outage) forceMetadata(s *cluster.Snapshot) (steps []LastResort) {
	ahead := s.FurthestAhead(cluster.MetadataStore, o.Survivors)
	node := ahead.Or(undecided)
	if !ahead.Known {
		steps = append(steps, lookUp(s, "the metadata store", "",
			text.Command("rabbitmq-diagnostics", "-n", o.Survivors[0], "metadata_store_status")))
	}
	step := LastResort{
		Does:     "The metadata store, Khepri, has no majority, and nothing can change without it. Force it onto " + node,
		Commands: []string{text.Command("rabbitmqctl", "-n", node, "force_standalone_khepri_boot")},
		Loses: "Recent changes to queues, users and policies that no survivor had received. " +
			text.List(o.Missing, 9) + " must be reset before joining again.",
	}
	if len(o.Survivors) > 1 {
		step.Does += ", which is furthest ahead, and take the other survivors back in"
		step.Commands = append(step.Commands, eval(node, "[ra:add_member({rabbitmq_metadata, node()}, "+
			"{rabbitmq_metadata, binary_to_atom(N)}) || N <- "+erlangList(o.Survivors)+", N =/= atom_to_binary(node())]"))
	}
	step.Does += "."
	return append(steps, step)
}

// forceQueues has a step for each node, with the queues whose member there is furthest ahead.
func forceQueues(s *cluster.Snapshot, outages []Outage) (steps []LastResort) {
	onto, mayLose := map[string][]cluster.QueueID{}, map[string]bool{}
	var lookUps []string
	for _, o := range outages {
		// A confirmed message is on a majority, and so on a survivor if the missing members are none.
		lossy := len(o.Missing) >= cluster.Majority(len(o.Missing)+len(o.Survivors))
		for _, id := range o.Queues {
			node := s.FurthestAhead(id, o.Survivors).Or(undecided)
			onto[node], mayLose[node] = append(onto[node], id), mayLose[node] || lossy
			if node == undecided {
				lookUps = append(lookUps,
					text.Command("rabbitmq-queues", "-n", o.Survivors[0], "quorum_status", "--vhost", id.Vhost, "--", id.Name))
			}
		}
	}
	force := func(node, does string, commands []string) {
		loses := "No confirmed message, since a survivor has each."
		if mayLose[node] {
			loses = "Confirmed messages that this member had not received."
		}
		steps = append(steps, LastResort{Does: does, Commands: commands,
			Loses: loses + " Acknowledged ones may come again. The old members must never return with their data."})
	}
	open := onto[undecided]
	delete(onto, undecided)
	for _, node := range slices.SortedFunc(maps.Keys(onto), cluster.CompareNodes) {
		ids := onto[node]
		force(node, fmt.Sprintf("Make the member on %s the only one of %s. No survivor is further ahead.", node,
			queueNames(ids)),
			forceCommands(s, node, ids))
	}
	if len(open) > 0 {
		const most = 3
		shown, rest := min(len(open), most), ""
		if len(open) > most {
			rest = " Do the same for the other queues, which --json lists."
		}
		steps = append(steps, lookUp(s, "each queue", rest, lookUps[:shown]...))
		force(undecided, "Make that member the only one, queue by queue: "+queueNames(open)+".",
			slice.FlatMap(open[:shown], func(id cluster.QueueID) []string {
				return forceCommands(s, undecided, []cluster.QueueID{id})
			}))
	}
	return steps
}

func lookUp(s *cluster.Snapshot, of, more string, commands ...string) LastResort {
	why := cmp.Or(s.Readings[cluster.PartLogEnds].Error, "a survivor did not answer")
	return LastResort{
		Does: "Find the survivor that is furthest ahead for " + of + ": it has the highest term, and then the highest " +
			"last log index. It is " + undecided + " below." + more + " warren could not look this up: " + why + ".",
		Commands: commands,
	}
}

// forceCommands name each queue, since the broker's commands for all of them take the healthy ones too.
func forceCommands(s *cluster.Snapshot, node string, ids []cluster.QueueID) (commands []string) {
	const perCommand = 50
	force := "rabbit_quorum_queue:force_shrink_member_to_current_member(%s, Q)"
	if !s.Overview.Version.AtLeast(4, 1, 0) {
		// There the other survivors' members can stay, and a queue cannot grow back onto their nodes.
		force = "begin ok = " + force + ", {ok, R} = rabbit_amqqueue:lookup(rabbit_misc:r(%[1]s, queue, Q)), " +
			"[ra:force_delete_server(quorum_queues, setelement(2, amqqueue:get_pid(R), N)) || N <- nodes()], ok end"
	}
	byVhost := slice.GroupBy(ids, func(id cluster.QueueID) string { return id.Vhost })
	for _, vhost := range slice.Keys(byVhost) {
		for some := range slices.Chunk(byVhost[vhost], perCommand) {
			names := erlangList(slice.Map(some, func(id cluster.QueueID) string { return id.Name }))
			commands = append(commands, eval(node, "["+fmt.Sprintf(force, erlangBinary(vhost))+" || Q <- "+names+"]"))
		}
	}
	return commands
}

func (o Outage) giveUp(s *cluster.Snapshot) LastResort {
	why := "warren knows no command that forces a queue out of a minority on " + s.Overview.Version.String() + "."
	if len(o.Survivors) == 0 {
		why = "No member is running, so there is no copy to carry on from."
	} else if o.Type == cluster.Stream {
		why = "warren knows no command that forces a stream out of a minority."
	}
	does := why + " What is left is to delete " + queueNames(o.Queues) + " on the broker and declare " +
		text.Agree(len(o.Queues), "it", "them") + " again."
	if o.Type == cluster.Stream {
		does += " That hangs while the streams' coordinator has no majority either."
	}
	return LastResort{Does: does, Loses: "Every message in " + text.Agree(len(o.Queues), "it.", "them.")}
}

// aftermath ends the procedure for the whole cluster.
func aftermath(s *cluster.Snapshot, forced []Outage) LastResort {
	step := LastResort{
		Does:     "A forced queue has one copy. Add nodes until there are three or more, and grow the queues back.",
		Commands: []string{"warren reconcile --target-group-size 3 --auto-remove"},
	}
	if len(metadataOutage(s)) > 0 { // forcing it has removed them
		return step
	}
	down := slice.Filter(missingNodes(forced), func(name string) bool {
		n, listed := s.Node(name)
		return listed && !n.Running
	})
	forget := slice.Map(down, func(node string) string {
		return text.Command("rabbitmqctl", "-n", s.Overview.Node, "forget_cluster_node", node)
	})
	if len(down) > 0 {
		step.Does, step.Commands = "Remove the lost nodes from the cluster. "+step.Does, append(forget, step.Commands...)
		step.Loses = "The classic queues whose only copy is on " + text.List(down, 9) + "."
	}
	return step
}

func addLastResorts(r *resource.Report, resorts []LastResort) {
	if len(resorts) == 0 {
		return
	}
	r.Section("Last resort").Say(text.Warn.Text("Only if the nodes are gone for good. " +
		"warren never runs this. Copy the survivors' data directories first."))
	for i, resort := range resorts {
		r.Flag(text.Accent, fmt.Sprint("Step ", i+1), text.Plain(resort.Does),
			resource.PlainCode("sh", resort.Commands...))
		r.Flag(text.Bad, "Can lose", text.Plain(resort.Loses))
	}
}

func missingNodes(outages []Outage) []string {
	return slice.Distinct(slice.FlatMap(outages, func(o Outage) []string { return o.Missing }))
}

func queueNames(ids []cluster.QueueID) string {
	return text.List(slice.Map(ids, cluster.QueueID.String), 6)
}

func eval(node, expression string) string {
	return text.Command("rabbitmqctl", "-n", node, "eval", expression+".")
}

func erlangList(names []string) string {
	return "[" + strings.Join(slice.Map(names, erlangBinary), ", ") + "]"
}

var plainName = regexp.MustCompile(`^[\w./:@-]*$`)

// erlangBinary writes any other name as its bytes, so that it can be neither code nor altered on a screen.
// So is one such as "token", after which redaction would hide the next.
func erlangBinary(name string) string {
	if plainName.MatchString(name) && text.Redact(name) == name && !text.SecretName(name) {
		return `<<"` + name + `">>`
	}
	return text.ErlangBinary(name)
}
