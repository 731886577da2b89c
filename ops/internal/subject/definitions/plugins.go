package definitions

import (
	"strings"

	"github.com/warren/warren/ops/cluster"
)

// Plugin is one that names and declares queues by its own settings, so that warren leaves their type alone.
// STOMP is not among them: its subscriptions get the type that their client asks for, or the vhost's default.
type Plugin string

const (
	MQTT       Plugin = "MQTT"
	Federation Plugin = "federation"
	Sharding   Plugin = "sharding"
)

// Owner is the plugin that owns a queue, or "".
func Owner(q *cluster.Queue) Plugin {
	switch {
	case strings.HasPrefix(q.Name, "mqtt-subscription-"), strings.HasPrefix(q.Name, "mqtt-will-"):
		return MQTT
	case q.Arguments.Text("x-internal-purpose") == "federation", strings.HasPrefix(q.Name, "federation: "):
		return Federation
	case strings.HasPrefix(q.Name, "sharding: "):
		return Sharding
	}
	return ""
}

// Replicating says how to have the plugin declare quorum queues, or is "".
func (p Plugin) Replicating() string {
	return map[Plugin]string{
		MQTT:       "set mqtt.durable_queue_type = quorum, which holds for new sessions",
		Federation: "set queue-type to quorum on the upstream, and delete the queue when it is empty",
	}[p]
}
