package plan

import "github.com/warren/warren/ops/cluster"

// Carry is a queue whose messages a plan takes elsewhere. Whether they would arrive
// whole takes a closer look, which is made once the planner has named the queues.
type Carry struct {
	Role Role
	From cluster.QueueID
	// Obstacle says why the broker's own shovel cannot take them, and completes "but". It is "" if the plan knows of none.
	Obstacle string
	// Lasting is true if what arrives later is carried too.
	Lasting bool
	// GuardsETA is true if warren must see each Celery task.
	GuardsETA bool
	// LoopsThrough is a destination that dead-letters by itself, and may send messages back to where they died.
	LoopsThrough cluster.QueueID
}

func (p *Plan) Carry(carries ...Carry) { p.Carries = append(p.Carries, carries...) }
