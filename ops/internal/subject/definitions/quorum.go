package definitions

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
)

// Ineligible says why q cannot be a quorum queue as it is declared, or "" when it can.
func Ineligible(q *cluster.Queue) string {
	switch {
	case q.Exclusive:
		return "exclusive"
	case reserved(q.Name):
		return "server-named"
	case !q.Durable:
		return "not durable"
	case q.AutoDelete:
		return "auto-delete"
	}
	return ""
}

// StaysClassic says why q is never converted, or "": it is ineligible, or a plugin owns it.
func StaysClassic(q *cluster.Queue) string {
	if plugin := Owner(q); plugin != "" {
		return "the " + string(plugin) + " plugin's"
	}
	return Ineligible(q)
}

// ImportedType is the type that a broker gives q when it is declared with its present arguments.
func ImportedType(q *cluster.Queue, vhost cluster.Vhost) cluster.QueueType {
	if !q.Durable || q.Exclusive || q.AutoDelete {
		vhost.DefaultQueueType = ""
	}
	return cmp.Or(queueType(q.Arguments.Text("x-queue-type")), vhost.DefaultQueueType, cluster.Classic)
}

// RefusedArguments lists those of the arguments for which a broker refuses to declare a quorum queue.
func RefusedArguments(arguments cluster.Table) []string {
	return arguments.Among([]string{
		"x-max-priority", "x-queue-mode", "x-queue-version", "x-queue-master-locator",
		"x-max-age", "x-stream-max-segment-size-bytes", "x-stream-filter-size-bytes", "x-initial-cluster-size",
	})
}

// InvalidKeys lists the keys that no broker accepts in a policy.
func InvalidKeys(definition cluster.Table) (keys []string) {
	for key := range definition {
		if key == "queue-type" || key == "max-priority" || key == "single-active-consumer" || strings.HasPrefix(key, "x-") {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

const disqualifies = "it stops the whole policy from applying to quorum queues"

// edit is a table on its way to a new form, with each change in words.
type edit struct {
	table   cluster.Table
	changes []string
}

func (e *edit) note(format string, args ...any) {
	if e.changes == nil {
		e.table = e.table.Without() // tables are shared, so the first change makes a copy
	}
	e.changes = append(e.changes, fmt.Sprintf(format, args...))
}

func (e *edit) drop(why string, keys ...string) {
	for _, key := range e.table.Among(keys) {
		e.note("%s removed: %s", key, why)
		delete(e.table, key)
	}
}

func (e *edit) set(key string, value any, words string) {
	if e.table[key] != value {
		e.note("%s", words)
		e.table[key] = value
	}
}

// QuorumArguments returns the arguments with which to declare, on the target
// version, a quorum queue like one that has these, and each change in words.
func QuorumArguments(arguments cluster.Table, target cluster.Version) (cluster.Table, []string) {
	e := edit{table: arguments}
	e.set("x-queue-type", string(cluster.Quorum), "x-queue-type set to quorum")
	if target.AtLeast(3, 10, 0) {
		e.renameLocator()
	} else {
		e.drop("quorum queues refuse it before 3.10", "x-message-ttl")
	}
	e.drop("quorum queues refuse it, and "+Priorities(target), "x-max-priority")
	e.drop("quorum queues refuse it", RefusedArguments(e.table)...)
	e.drop("it makes reconciliation overshoot; use the policy key target-group-size", "x-quorum-target-group-size")
	e.forQuorum("x-", target)
	return e.table, e.changes
}

// QuorumDefinition returns a policy definition that applies to quorum queues on the
// target version and does for them what this one does, and each change in words.
// The result may be empty, which no broker accepts as a policy.
func QuorumDefinition(definition cluster.Table, target cluster.Version) (cluster.Table, []string) {
	e := edit{table: definition}
	e.drop("mirroring is gone", cluster.MirroringKeys()...)
	e.drop(disqualifies, cluster.Quorum.UnsupportedKeys(target)...)
	e.forQuorum("", target)
	return e.table, e.changes
}

// Priorities words what quorum queues do about message priorities on a version.
func Priorities(v cluster.Version) string {
	switch {
	case v.AtLeast(4, 3, 0):
		return "have 32 strict priorities of their own (unset counts as 4)"
	case v.AtLeast(4, 0, 0):
		return "have only two priorities (above 4 is high, served 2:1)"
	}
	return "have no priorities before 4.0"
}

// forQuorum changes values that a quorum queue accepts and then misreads. The prefix is "x-" for arguments.
func (e *edit) forQuorum(prefix string, target cluster.Version) {
	if key := prefix + "overflow"; e.table.Text(key) == cluster.RejectPublishDLX {
		e.set(key, cluster.RejectPublish,
			key+" set to reject-publish: a quorum queue would take reject-publish-dlx as drop-head")
	}
	e.dropNegativeLimit(prefix, target)
}

func (e *edit) dropNegativeLimit(prefix string, target cluster.Version) {
	if key := prefix + "delivery-limit"; e.table.Int(key).Value < 0 && !target.AtLeast(4, 0, 0) {
		e.drop("before 4.0 no limit is unlimited, and a negative one discards on the first requeue", key)
	}
}

func (e *edit) renameLocator() {
	old := e.table.Text("x-queue-master-locator")
	if old == "" || e.table.Has("x-queue-leader-locator") {
		return
	}
	locator := "balanced"
	if old == "client-local" {
		locator = old
	}
	e.set("x-queue-leader-locator", locator, "x-queue-master-locator replaced by x-queue-leader-locator="+locator)
	delete(e.table, "x-queue-master-locator")
}

// classicArguments drops what the target no longer takes on a classic queue.
func (e *edit) classicArguments(target cluster.Version) {
	if !target.AtLeast(4, 3, 0) {
		return
	}
	e.renameLocator()
	e.drop("4.3 does not take it on a classic queue", "x-queue-master-locator", "x-consumer-timeout", "x-queue-mode")
	if e.table.Int("x-queue-version").Value == 1 {
		e.drop("4.3 has only version 2", "x-queue-version")
	}
}
