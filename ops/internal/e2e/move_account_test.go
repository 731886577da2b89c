package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

func TestAMoveThatDoesNotAddUpFails(t *testing.T) {
	t.Parallel()
	for _, robbed := range []string{"from", "to"} {
		t.Run(robbed, func(t *testing.T) {
			t.Parallel()
			v := moverVhost(t, v4, "classic", nil, nil)
			w := v.c.warren()
			v.fill("from", 3000)
			mover := w.start(moveArgs(v, "--rate", "500", "--json")...)
			moveAwaitReady(v, "to", 100)
			var purged int
			v.withChannel(func(ch *amqp091.Channel) (err error) {
				purged, err = ch.QueuePurge(robbed, false)
				return err
			})
			var got aidAccount
			mover.wait().requireExit(1).requireOutput("missing").decode(&got)
			if got.Account.Missing != purged || got.Account.Arrived != v.depth("to") {
				t.Errorf("%d were purged and %d arrived, and the account is %+v", purged, v.depth("to"), got.Account)
			}
			journals, _ := filepath.Glob(filepath.Join(w.Home, ".local", "state", "warren", "runs", "*.jsonl"))
			if len(journals) != 1 {
				t.Fatalf("the journals are %v", journals)
			}
			if journal, err := os.ReadFile(journals[0]); err != nil || !strings.Contains(string(journal), `"missing":`) {
				t.Errorf("the journal has no account: %v", err)
			}
		})
	}
}

func TestConsumersOfOtherProtocolsElsewhereExcuseNothing(t *testing.T) {
	t.Parallel()
	v, elsewhere := mixedCluster(t, v4).newVhost(), mixedCluster(t, v4).newVhost()
	v.declare("from", "classic", nil)
	v.declare("to", "classic", nil)
	v.fill("from", 3000)
	elsewhere.declare("jobs", "classic", nil)
	elsewhere.fill("jobs", 3000)
	mover := v.c.warren().start(moveArgs(v, "--rate", "500", "--accept", "other-protocols")...)
	moveAwaitReady(v, "to", 100)
	v.withChannel(func(ch *amqp091.Channel) error {
		_, err := ch.QueuePurge("to", false)
		return err
	})
	elsewhere.receiveAMQP10("jobs", 3000)
	mover.wait().requireExit(1).requireOutput("could not be checked", "/to lacks")
}

func TestMoveCountsDeadLettersThatStay(t *testing.T) {
	t.Parallel()
	holding := amqp091.Table{"x-dead-letter-exchange": "dlx", "x-dead-letter-strategy": "at-least-once",
		"x-overflow": "reject-publish"}
	v := moverVhost(t, v4, "quorum", holding, nil)
	v.fill("from", 57)
	v.aidReject("from", aidEveryOne)
	v.fill("from", 3)
	moveRequireCounts(v.c.warren().ok(moveArgs(v, "--json")...).requireOutput("57 messages being dead-lettered"), 3, 57)
}

func TestMoveThroughATunnelThatLeadsBackToTheSource(t *testing.T) {
	t.Parallel()
	from := sharedCluster(t, v4).newVhost()
	to := secondCluster(t, v4).newVhostNamed(from.Name)
	for _, v := range []*testVhost{from, to} {
		v.declare("from", "classic", nil)
		v.declare("to", "classic", nil)
	}
	all := from.fill("from", 10)
	from.c.warren().run(moveArgs(from, "--to", crossedTunnel(to, from))...).requireExit(3).
		requireOutput("leads to another cluster")
	from.aidRequireHolds("from", all...)
}
