package clients

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
)

func TestEventsAreSummedByUser(t *testing.T) {
	const output = `a banner
{"event":"connection.created","user":"app","name":"10.0.0.7:1 -> mq:5672","pid":"<1>","user_provided_name":"flappy"}
{"event":"connection.closed","pid":"<1>"}
{"event":"connection.created","user":"app","name":"10.0.0.8:1 -> mq:5672","pid":"<2>"}
{"event":"connection.created","user":"app","name":"10.0.0.9:1 -> mq:5672","pid":"<3>","user_provided_name":"Shovel out"}
{"event":"user.authentication.failure","name":"old","peer_host":"{0,0,0,0,0,65535,2560,9}"}
{"event":"user.authentication.failure","name":"old","peer_host":"{10,0,0,9}"}`
	found := looksOf([]string{output}, []cluster.ChurnKind{cluster.ConnectionChurn, cluster.FailingLogins})
	assert.DeepEqual(t, found[cluster.ConnectionChurn].Churners, []cluster.Churner{
		{User: "app", Hosts: []string{"10.0.0.7"}, Name: "flappy", Opened: 2, Brief: 1},
		{User: "app", Hosts: []string{"10.0.0.9"}, Name: "Shovel out", Opened: 1, Excused: true},
	})
	assert.DeepEqual(t, found[cluster.FailingLogins].Churners,
		[]cluster.Churner{{User: "old", Hosts: []string{"10.0.0.9"}, Opened: 2, Brief: 2}})
}

func TestTrackedLoginsAreBriefUnlessSeenToLast(t *testing.T) {
	all, app := broker.Logins{Protocol: "amqp091"}, broker.Logins{Protocol: "amqp091", User: "app", Host: "10.0.0.7"}
	before := map[broker.Logins]broker.Logins{all: {Succeeded: 50}, app: {Succeeded: 5}}
	succeeded, _, tracked := gains(before, map[broker.Logins]broker.Logins{all: {Succeeded: 59}, app: {Succeeded: 14}})
	assert.Assert(t, tracked)
	look := summarise(lessLasting(succeeded, []sighting{{user: "app", host: "10.0.0.7", times: 1}}), time.Second, true)
	assert.DeepEqual(t, look.Churners, []cluster.Churner{{User: "app", Hosts: []string{"10.0.0.7"}, Opened: 9, Brief: 8}})

	_, _, tracked = gains(before, map[broker.Logins]broker.Logins{all: {Succeeded: 59}, app: {Succeeded: 5}})
	assert.Assert(t, !tracked, "rows are left from when tracking was on")
}
