//go:build long

package e2e

import (
	"fmt"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

// notedErrors keeps the errors of a round that is meant to fail.
type notedErrors struct {
	testing.TB
	lines []string
}

func (n *notedErrors) Errorf(format string, args ...any) {
	n.lines = append(n.lines, fmt.Sprintf(format, args...))
}

// A round must see what is done behind warren's back: a loss, a repeat that nobody warned of, an
// altered message, an account that does not hold, a route that is gone, and a leftover.
func TestFaultRoundsNoticeSabotage(t *testing.T) {
	t.Parallel()
	newSitting(mixedCluster(t, v4).Cluster, roundOf(2, v4, slowLink, legNamed("move --to-queue"))).
		play(t, func(t *testing.T, common *round) {
			r, noted := newMessageRound(t, common, faultSite{calm: secondMixedCluster}), &notedErrors{TB: t}
			v := r.twins.acted.home
			r.twins.t, r.sabotage = noted, func() {
				v.withChannel(func(ch *amqp091.Channel) error {
					taken := make([]amqp091.Delivery, 8)
					for i := range taken {
						d, _, err := ch.Get(twinSuccessor, true)
						noError(t, err)
						taken[i] = d
					}
					for _, d := range []amqp091.Delivery{taken[0], taken[1], taken[1]} {
						v.publish("", twinSuccessor, amqp091.Publishing{Body: d.Body})
					}
					return ch.ExchangeDeclare("warren.into.forgotten", "fanout", true, false, false, false, nil)
				})
				v.c.delete(apiPath("exchanges", v.Name, "in"))
				v.c.put(apiPath("exchanges", v.Name, "in"), object{"type": "fanout", "durable": true})
			}
			differences := r.play()
			r.requireNothingLeft()
			found := strings.Join(append(differences, noted.lines...), "\n")
			for _, want := range []string{
				"orders: came 0 times", "orders: came 2 times", "orders: altered in", "warren accounts for",
				"publishes were returned", "exchanges/warren.into.forgotten",
			} {
				if !strings.Contains(found, want) {
					t.Errorf("%q is not among the findings:\n%s", want, found)
				}
			}
		})
}
