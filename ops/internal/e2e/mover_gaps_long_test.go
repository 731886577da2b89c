//go:build long

package e2e

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
)

// Behind a message that stays, each needs an acknowledgement of its own. A channel holds those back while its quorum
// queue is 32 behind, and drops them as it closes.
func TestWhatIsMovedFromBetweenMessagesThatStayLeavesASlowQuorumQueue(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := fourNodes(t, version)
		v := c.newVhost()
		v.declareQuorumOn("from", c.Nodes[:2]...)
		v.declare("to", "classic", nil)
		sent := v.fill("from", 5000)
		v.stutter("from", c.Nodes[1], 200*time.Millisecond, 2*time.Millisecond)
		stays := func(n int) bool { return n%100 == 10 }
		job := moverJob(v)
		job.BacklogOnly = true
		job.Transform = func(m *amqp.Message) (mover.Decision, error) {
			if n, _ := strconv.Atoi(m.MessageId); stays(n) {
				return mover.Leave("stays"), nil
			}
			return mover.Send(m.To("to")), nil
		}
		if status := moverRun(t, job); status.InDoubt > 0 {
			t.Errorf("%d are in doubt", status.InDoubt)
		}
		moverAwaitTotal(v, len(sent), "from", "to")
		moverRequireOrder(t, numbersWhere(len(sent), stays), v.consumeAll("from"))
		moverRequireOrder(t, slices.DeleteFunc(sent, stays), v.consumeAll("to"))
	})
}
