package stopgap

import (
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

func isRetry(name string) bool { return strings.HasPrefix(name, "delayed-retry-") }

// whyNoEffect says why a key that the broker takes does nothing to a type of queue, or is "".
func whyNoEffect(t cluster.QueueType, name string, v cluster.Version) string {
	switch {
	case t == cluster.Quorum:
	case isRetry(name):
		return "only a quorum queue delays retries"
	case name == consumerTimeout && v.AtLeast(4, 3, 0):
		return "from 4.3 only a quorum queue has a consumer timeout"
	}
	return ""
}

// checkRetry refuses what the broker would, before any policy is written.
func checkRetry(p *plan.Plan, changes []cluster.PolicyChange, v cluster.Version) {
	for _, change := range changes {
		if change.After == nil {
			continue
		}
		d := change.After.Definition
		kind, least, most := d.Text(retryType), d.Int(retryMin), d.Int(retryMax)
		switch {
		case kind == "" && !least.Known && !most.Known:
			continue
		case v.Known() && !v.AtLeast(4, 3, 0):
			p.Refuse("key-unsupported", "leave those keys out", "Delayed retry needs RabbitMQ 4.3, and this is %s", v)
		case kind != "" && kind != "disabled" && !least.Known:
			p.Refuse("key-unsupported", "add "+retryMin+", such as 30s",
				"A policy with %s=%s needs %s", retryType, kind, retryMin)
		case least.Known && most.Known && most.Value < least.Value:
			p.Refuse("key-unsupported", "raise "+retryMax, "%s would be less than %s", retryMax, retryMin)
		default:
			continue
		}
		return
	}
}
