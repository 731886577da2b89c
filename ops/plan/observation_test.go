package plan

import (
	"strings"
	"testing"

	"github.com/warren/warren/ops/cluster"
)

func TestAQueueThatIsGivenAsPrintedIsToldApartFromItsVhost(t *testing.T) {
	emails := cluster.Queue{QueueID: cluster.QueueID{Vhost: "shop", Name: "emails"}}
	side := Side{Snapshot: &cluster.Snapshot{Queues: []cluster.Queue{emails}}}
	_, err := side.FindQueue(cluster.QueueID{Vhost: "/", Name: "shop/emails"})
	if err == nil || !strings.Contains(err.Error(), "`emails --vhost shop`") {
		t.Errorf("got %v", err)
	}
}
