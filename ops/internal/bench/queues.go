package bench

import "fmt"

// QueueOf is one of a large cluster's queues, with the exchange and the one or two keys by which it is bound.
// Its name has a random part, so that it compresses no better than a real one.
func QueueOf(i int) (exchange, name string, keys []string) {
	teams := []string{
		"orders", "billing", "shipping", "search", "accounts", "catalog", "notifications", "fraud", "analytics", "stock",
	}
	topics := []string{"created", "updated", "cancelled", "imported", "exported", "synced", "audited"}
	exchange, topic, tenant := teams[i/10%len(teams)], topics[i%len(topics)], uint32(i)*2654435761
	keys = []string{fmt.Sprintf("%s.%08x", topic, tenant), fmt.Sprintf("resend.%08x", tenant)}
	return exchange, fmt.Sprintf("%s.%s.tenant-%08x", exchange, topic, tenant), keys[:1+i%2]
}
