package transfer

import (
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/celery"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

const (
	checkLevels = "celery-levels"
	checkRoute  = "celery-route"
)

var (
	noLevels = block(checkLevels, "The destination has no Celery delay levels", "",
		"start one Celery 5.5 worker there, with quorum queues on a topic exchange; it declares them").final().transient()
	otherPrefix = block(checkLevels, "The destination's delay levels have another prefix", "",
		"name it with --celery-prefix").final()
	brokenLevels = block(checkLevels, "Celery's delay levels would lose, copy or mistime tasks", "",
		"exclude the levels from your policies; delete one that is wrongly declared, once empty, "+
			"and restart a worker").final().transient()
	classicLevels = warning("celery-classic-levels",
		"The delay levels are classic queues, which can lose a task in a crash", "",
		`set broker_native_delayed_delivery_queue_type = "quorum"`)
	stuckLevels = warning("celery-stuck", "Tasks are stuck between delay levels; 32 block a level for every queue", "",
		"bind the queue that they are meant for, and they drain within minutes")
	oldBroker = warning("celery-retries",
		"Before RabbitMQ 4.0, a delayed task that retries with a countdown can stick in a level", "",
		"use Celery 5.6.3 or later")
	ownQueue = block("celery-own-queue", "This is one of Celery's own queues, not a queue of tasks",
		"%s of these are Celery's own queues, not queues of tasks", "leave it behind: new workers make their own")
)

type topologyID struct {
	role          plan.Role
	vhost, prefix string
}

func (c *checker) checkCelery(m Move, to end) {
	use := celery.UseOf(&cluster.Queue{QueueID: m.From})
	if use != celery.Tasks && use != celery.Parking && use != celery.OneWorker {
		c.add(ownQueue, m.From, "%s", use)
	}
	id := topologyID{to.role, m.To.Vhost, m.Celery.Prefix}
	topology, judged := c.topologies[id]
	if !judged {
		topology = celery.NewTopology(to.side.Snapshot, id.vhost, id.prefix)
		if !c.checkLevels(topology, id, to) {
			topology = nil
		}
		c.topologies[id] = topology
	}
	if topology == nil {
		return
	}
	if _, problem := topology.Resolve(m.To.Name, m.Celery.Key); problem != nil {
		misrouted := block(checkRoute, "Delayed tasks would not reach exactly their queue",
			"Delayed tasks for %s queues would not reach exactly their queue", problem.Remedy).final()
		misrouted.Transient = problem.Unbound
		c.add(misrouted, m.To, "%s", problem.Problem)
	}
}

func (c *checker) checkLevels(topology *celery.Topology, id topologyID, to end) (sound bool) {
	level := func(name string) cluster.QueueID { return cluster.QueueID{Vhost: id.vhost, Name: name} }
	if len(celery.DeclaredLevels(to.side.Snapshot, id.vhost, id.prefix)) == 0 {
		first := level(celery.LevelName(id.prefix, celery.Levels-1))
		if prefixes := celery.Prefixes(to.side.Snapshot, id.vhost); len(prefixes) > 0 {
			c.add(otherPrefix, first, "is missing, but there is %s", celery.LevelName(prefixes[0], celery.Levels-1))
		} else {
			c.add(noLevels, first, "is missing, as are the other levels")
		}
		return false
	}
	faults := topology.Faults()
	for _, fault := range faults {
		c.add(brokenLevels, level(fault.Name), "%s", fault.Problem)
	}
	if len(faults) > 0 {
		return false
	}
	classic := false
	for _, name := range celery.LevelNames(id.prefix) {
		e := c.end(id.role, level(name))
		c.checkAvailable(e)
		if stuck := e.Messages.Value - e.Ready.Value - e.Unacked.Value; e.Ready.Known && e.Unacked.Known && stuck > 0 {
			c.add(stuckLevels, e.id, "%s", text.Count(stuck, "task"))
		}
		if !classic && e.Type == cluster.Classic {
			classic = true
			c.add(classicLevels, e.id, "classic")
		}
	}
	if version := to.side.Overview.Version; !version.AtLeast(4, 0, 0) {
		c.add(oldBroker, to.id, "on %s", version)
	}
	return true
}
