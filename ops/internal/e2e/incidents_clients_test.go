package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

func init() {
	incidents = append(incidents, incident{
		name: "V11 a client reconnects three times a second", risks: []string{"connection-churn"},
		says: []string{"from 127.0.0.1 keeps reconnecting", "flappy"},
		stage: func(s *scene) func([]cluster.Risk) {
			stop := s.keepDialling(s.namesake(), time.Second/3)
			return func([]cluster.Risk) { stop() }
		},
	}, incident{
		name: "clients with a wrong password", risks: []string{"failing-logins"}, only: v4,
		says: []string{"from 127.0.0.1 cannot log in"},
		stage: func(s *scene) func([]cluster.Risk) {
			s.namesake()
			stop := s.keepDialling(asUser(s.amqpURL(), s.Name, "wrong"), time.Second/4)
			return func([]cluster.Risk) { stop() }
		},
	}, incident{
		name: "a vhost has stopped", risks: []string{"vhost-down"}, says: []string{"restart-vhost", "critical"},
		stage: stageStoppedVhost,
	}, incident{
		name: "the broker has started a vhost again", risks: []string{"unavailable"}, says: []string{"restart-vhost"},
		stage: stageRestartedVhost,
	}, incident{
		name: "a vhost and a user reach their limits", risks: []string{"limit-reached"},
		says: []string{"Vhost", "User", "limit of 1 queue", "limit of 2 connections", "limit of 2 channels"},
		stage: func(s *scene) func([]cluster.Risk) {
			url := s.namesake()
			s.declare("only", "classic", nil)
			s.dialAs(url, "first")
			s.dialAs(url, "second")
			limits := map[string]int{
				apiPath("vhost-limits", s.Name, "max-queues"): 1, apiPath("user-limits", s.Name, "max-channels"): 2,
				apiPath("user-limits", s.Name, "max-connections"): 2,
			}
			for path, most := range limits {
				s.c.put(path, object{"value": most})
			}
			return func([]cluster.Risk) {
				if conn, err := amqp091.Dial(url); err == nil {
					hangUp(conn)
					s.t.Error("the broker took a connection past the limit")
				}
				for path := range limits {
					s.c.put(path, object{"value": 10})
				}
				s.c.put(apiPath("user-limits", s.Name, "max-connections"), object{"value": 0}) // a fence is no risk
			}
		},
	})
}

// namesake makes a user with the vhost's name, by which a scene knows its risks, and gives its AMQP URL.
func (v *testVhost) namesake() string {
	v.c.removeAtEnd(apiPath("users", v.Name))
	v.c.put(apiPath("users", v.Name), object{"password": "secret", "tags": ""})
	v.permit(v.Name)
	return asUser(v.amqpURL(), v.Name, "secret")
}

// dialAs opens a named connection with one channel, until the test ends.
func (v *testVhost) dialAs(url, name string) (*amqp091.Connection, *amqp091.Channel) {
	v.c.t.Helper()
	conn, err := amqp091.DialConfig(url, amqp091.Config{Properties: amqp091.Table{"connection_name": name}})
	noError(v.c.t, err)
	v.c.t.Cleanup(func() { hangUp(conn) })
	ch, err := conn.Channel()
	noError(v.c.t, err)
	return conn, ch
}

// keepDialling connects at each tick, and hangs up at once. No dial waits for the last, so that the rate holds on a
// slow machine, and while the broker holds a refused login.
func (v *testVhost) keepDialling(url string, every time.Duration) (stop func()) {
	ctx, stop := context.WithCancel(v.c.t.Context())
	go func() {
		for tick := time.Tick(every); ctx.Err() == nil; <-tick {
			go func() {
				named := amqp091.Config{Properties: amqp091.Table{"connection_name": "flappy"}}
				if conn, err := amqp091.DialConfig(url, named); err == nil {
					hangUp(conn)
				}
			}()
		}
	}()
	return stop
}

func declareTransient(ch *amqp091.Channel) error {
	_, err := ch.QueueDeclare("transient", false, false, false, false, nil)
	return err
}

// stopVhost ends the processes of the vhost V.
const stopVhost = `{ok, Sup} = rabbit_vhost_sup_sup:get_vhost_sup(V), {dictionary, D} = process_info(Sup, dictionary),
	ok = supervisor:terminate_child(rabbit_vhost_sup_sup, hd(proplists:get_value('$ancestors', D))), `

// inVhost evaluates an expression that must give ok. V is the scene's vhost, and Dir its directory.
func (s *scene) inVhost(expression string) {
	s.t.Helper()
	out := s.c.eval(fmt.Sprintf(`V = %s, Dir = rabbit_vhost:msg_store_dir_path(V), Aside = Dir ++ ".aside", %s.`,
		text.ErlangBinary(s.Name), expression))
	if strings.TrimSpace(out) != "ok" {
		s.t.Fatal(out)
	}
}

// stageStoppedVhost puts a file where the vhost's directory was, so that it cannot start. Once that is mended, the
// broker may start it before warren does.
func stageStoppedVhost(s *scene) func([]cluster.Risk) {
	s.declare("kept", "classic", nil)
	s.fill("kept", 3)
	s.withChannel(declareTransient)
	node := s.c.nodeName(0)
	s.w.ok("restart-vhost", s.Name, node, "--yes").requireOutput("Nothing to do", "The vhost runs")

	s.inVhost(stopVhost + `ok = file:rename(Dir, Aside), file:write_file(Dir, <<>>)`)
	return func(found []cluster.Risk) {
		s.w.ok("vhosts", "-p", s.Name).requireOutput("stopped on")
		if refused := s.w.run("restart-vhost", s.Name, node, "--yes"); !strings.Contains(refused.String(), "did not start") {
			s.t.Errorf("a vhost that cannot start gave %s", refused)
		}
		s.inVhost(`ok = file:delete(Dir), file:rename(Aside, Dir)`)
		down := found[slices.IndexFunc(found, func(r cluster.Risk) bool { return r.Kind == "vhost-down" })]
		s.w.ok(down.Action, down.Subject.Name, down.Args["node"][0], "--yes")
		s.awaitReady("kept", 3)
		s.withChannel(declareTransient)
		s.consumeAll("kept")
	}
}

// stageRestartedVhost does what a node does to a stopped vhost in its first minutes, and when another joins.
func stageRestartedVhost(s *scene) func([]cluster.Risk) {
	s.withChannel(declareTransient)
	s.inVhost(stopVhost + `rabbit_vhosts:start_on_all_nodes(V, [node()])`)
	return func([]cluster.Risk) {
		s.w.run("why", "transient", "-p", s.Name).requireOutput("restart-vhost")
		s.w.ok("restart-vhost", s.Name, s.c.nodeName(0), "--yes").requireOutput("The vhost runs", "transient queues")
		s.withChannel(declareTransient)
	}
}
