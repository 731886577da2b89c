package celery

import (
	"regexp"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/mover"
)

// Use is what a queue is for, in a vhost that Celery uses.
type Use string

// The uses. Only Tasks are moved: Celery makes the others again by itself.
const (
	Tasks      Use = "tasks"
	Control    Use = "control"     // a worker's pidbox
	Events     Use = "events"      // read by Flower and by workers' gossip
	Replies    Use = "replies"     // to control commands, and results of the rpc backend
	OneWorker  Use = "one worker"  // worker_direct
	DelayLevel Use = "delay level" // of Native Delayed Delivery
	Parking    Use = "parking"     // warren's own
)

var (
	levelQueue = regexp.MustCompile(`^(?:(.+)_)?celery_delayed_(?:1?\d|2[0-7])$`)
	uuidName   = regexp.MustCompile(`^[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}$`)
)

// UseOf recognises Celery's own queues by their names. Any other is taken to hold tasks.
func UseOf(q *cluster.Queue) Use {
	pidbox := strings.HasSuffix(q.Name, ".pidbox")
	switch {
	case levelQueue.MatchString(q.Name):
		return DelayLevel
	case strings.HasPrefix(q.Name, mover.ParkingPrefix):
		return Parking
	case pidbox && strings.Contains(q.Name, ".reply."), uuidName.MatchString(q.Name) && (q.AutoDelete || !q.Durable):
		return Replies
	case pidbox:
		return Control
	case strings.HasPrefix(q.Name, "celeryev."):
		return Events
	case strings.Contains(q.Name, "@") && (strings.HasSuffix(q.Name, ".dq2") || strings.HasSuffix(q.Name, ".dq")):
		return OneWorker
	}
	return Tasks
}
