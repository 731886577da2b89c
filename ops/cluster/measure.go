package cluster

// Measure names a figure of which the history keeps the course.
type Measure struct {
	Kind MeasureKind
	// Of is the queue or, without a vhost, the node. It is empty for the traffic.
	Of QueueID
}

type MeasureKind string

const (
	Backlog    MeasureKind = "backlog"
	MemoryUsed MeasureKind = "memory"
	DiskFree   MeasureKind = "disk"
	TrafficIn  MeasureKind = "in"
	TrafficOut MeasureKind = "out"
)
