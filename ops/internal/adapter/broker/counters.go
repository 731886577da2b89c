package broker

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// Counters are what the running nodes have counted since each started.
type Counters struct {
	// Expired and OverLimit are the messages that left a queue through a TTL, and through a delivery limit.
	Expired, OverLimit int64
	// Unlisted are the deliveries to clients of other protocols than AMQP 0-9-1, which no queue's statistics show.
	Unlisted int64
	// Received are the messages that clients published, by the broker's name for their protocol.
	Received map[string]int64
}

const (
	countersLimit = 5 * time.Second
	// countersRest spares each step the wait for a port that has never answered, as behind a firewall.
	countersRest = time.Minute
)

type scrapes struct {
	worked atomic.Bool
	failed atomic.Pointer[time.Time]
}

// Counters reads the cluster's global counters, which only Prometheus gives.
func (c metricsAPI) Counters(ctx context.Context) (Counters, error) {
	failed := c.scrapes.failed.Load()
	if failed != nil && time.Since(*failed) < countersRest && !c.scrapes.worked.Load() {
		return Counters{}, errors.New("the Prometheus ports do not answer")
	}
	counters, err := c.counters(ctx)
	if err == nil {
		c.scrapes.worked.Store(true)
	} else if ctx.Err() == nil {
		c.scrapes.failed.Store(new(time.Now()))
	}
	return counters, err
}

func (c metricsAPI) counters(ctx context.Context) (Counters, error) {
	ctx, cancel := context.WithTimeout(ctx, countersLimit)
	defer cancel()
	counters := Counters{Received: map[string]int64{}}
	exporters, err := c.findExporters(ctx)
	if err != nil {
		return counters, err
	}
	scraped, err := c.scrapeAll(ctx, exporters, "/metrics", "rabbitmq_global_messages_")
	for _, s := range slices.Concat(scraped...) {
		switch protocol := labelValue(s.labels, "protocol"); s.metric {
		case "dead_lettered_expired_total":
			counters.Expired += s.value
		case "dead_lettered_delivery_limit_total":
			counters.OverLimit += s.value
		case "delivered_total":
			if protocol == "amqp10" || strings.HasPrefix(protocol, "mqtt") {
				counters.Unlisted += s.value
			}
		case "received_total":
			counters.Received[protocol] += s.value
		}
	}
	return counters, err
}
