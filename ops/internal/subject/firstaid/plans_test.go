package firstaid

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/plan"
)

type planner func(plan.Observation) (plan.Plan, error)

// planCase wants the kinds of the steps, or the ids of the blocks, in order.
type planCase struct {
	site          site
	plan          planner
	steps, blocks string
	says          []string
}

func checkPlans(t *testing.T, cases map[string]planCase) {
	t.Helper()
	plans := map[string]plan.Plan{}
	defer requireGolden(t, t.Name()+".json", plans)
	for name, tc := range cases {
		p, err := tc.plan(tc.site.observed())
		plans[name] = p
		t.Run(name, func(t *testing.T) {
			if err != nil {
				t.Fatal(err)
			}
			var steps, blocks []string
			for step := range p.Steps() {
				steps = append(steps, step.Kind)
			}
			for _, check := range p.Blocks() {
				blocks = append(blocks, check.ID)
			}
			if strings.Join(blocks, " ") != tc.blocks || tc.blocks == "" && strings.Join(steps, " ") != tc.steps {
				t.Errorf("got the steps %q and the blocks %q", steps, blocks)
			}
			requireSays(t, p, tc.says...)
		})
	}
}

func closeOf(name string) planner {
	return (&closeRequest{names: []string{name}}).Plan
}

func purgeTo(aside string) planner {
	return (&purgeRequest{discardRequest: discardRequest{jobs, keeping{aside: aside}}}).Plan
}

func deleteTo(aside string) planner {
	return (&deleteRequest{discardRequest{jobs, keeping{aside: aside}}}).Plan
}

func replayOf(r Replay) planner { return r.Plan }

func holds(ready int64) cluster.History { return cluster.History{Ready: level(ready)} }

func TestPlanClose(t *testing.T) {
	const closes = "close-connection"
	ownedBy := func(owner string) site {
		return newSite().queue("replies", nil, holds(2)).worker("asker", 0, 0, hung(0)).with(func(s site) {
			s.Queues[0].Exclusive, s.Details[0].Owner = true, owner
		})
	}
	checkPlans(t, map[string]planCase{
		"its exclusive queue": {
			site: ownedBy("10.0.0.1:5000 -> 10.0.1.1:5672"), plan: closeOf("asker"), blocks: "queues-deleted",
			says: []string{"exclusive; holds 2 messages"},
		},
		"another's exclusive queue": {site: ownedBy("another"), plan: closeOf("asker"), steps: closes},
		"an owner that is not named": {
			site: ownedBy(""), plan: closeOf("asker"), steps: closes, says: []string{"owner-unknown"},
		},
		"by its own name": {
			site: stuckSite(), plan: closeOf("hung"), steps: closes,
			says: []string{
				"10 unacknowledged messages go back", `"name":"jobs"`, "delivery limit of 20, past which a message is dropped",
			},
		},
		"by the broker's name": {site: stuckSite(), plan: closeOf("10.0.0.1:5000 -> 10.0.1.1:5672"), steps: closes},
		"closed already":       {site: stuckSite(), plan: closeOf("gone"), says: []string{"closed already"}},
		"two queues on a channel": {
			site: stuckSite().queue("mail", nil, holds(0)).worker("both", 4, 7, hung(7), "jobs", "mail"), plan: closeOf("both"),
			steps: closes,
			says:  []string{"7 unacknowledged messages go back", "up to 4 messages"},
		},
		"taken with get": {
			site: newSite().worker("poller", 0, 2, hung(2)), plan: closeOf("poller"), steps: closes,
			says: []string{"2 messages held without a consumer"},
		},
		"no figures": {
			site: stuckSite().with(func(s site) { s.Channels = nil }), plan: closeOf("hung"), steps: closes,
			says: []string{"no figures for its channels"},
		},
		"a limit of 0": {
			site: stuckSite().with(func(s site) { s.Queues[0].Arguments = cluster.Table{"x-delivery-limit": 0} }),
			plan: closeOf("hung"), blocks: "delivery-limit",
		},
		"auto-delete": {
			site: stuckSite().with(func(s site) { s.Queues[0].AutoDelete = true }), plan: closeOf("hung"),
			blocks: "queues-deleted", says: []string{"holds 630 messages"},
		},
		"auto-delete with another consumer": {
			site: stuckSite().worker("other", 1, 0, hung(0), "jobs").with(func(s site) { s.Queues[0].AutoDelete = true }),
			plan: closeOf("hung"), steps: closes,
		},
	})
}

func TestPlanPurgeAndDelete(t *testing.T) {
	unused := func() site {
		return newSite().queue("jobs", nil, holds(40)).with(func(s site) {
			s.Details[0].Bindings = []cluster.Binding{
				{Vhost: "shop", Source: "work", Destination: "jobs", DestinationType: cluster.ToQueue, RoutingKey: "job"},
			}
		})
	}
	under := func(operator bool, key string) site {
		return unused().with(func(s site) {
			s.Policies = []cluster.Policy{
				{Vhost: "shop", Name: "tiny", Pattern: "^kept", Operator: operator, Definition: cluster.Table{key: 5}},
			}
		})
	}
	deadLetters := func(minor int) site {
		return newSite().queue("jobs", nil, holds(0)).with(func(s site) {
			s.Queues[0].Messages, s.Overview.Version.Minor = known(57), minor
		})
	}
	const typed = `"confirm":"jobs"`
	checkPlans(t, map[string]planCase{
		"purge": {
			site: stuckSite(), plan: purgeTo(""), steps: "purge-queue",
			says: []string{typed, "destroys 620 messages", `"aside":["warren.aside.jobs"]`, "Consumers hold 10 messages"},
		},
		"purge of nothing": {
			site: newSite().queue("jobs", nil, holds(0)), plan: purgeTo(""), says: []string{"no ready message"},
		},
		"purge of a stream": {
			site: unused().with(func(s site) { s.Queues[0].Type = cluster.Stream }), plan: purgeTo(""), blocks: "stream",
		},
		"purge, no majority": {site: unused().down(1, 2), plan: purgeTo(""), blocks: "queue-unavailable"},
		"purge aside": {
			site: unused(), plan: purgeTo("kept"), steps: "declare-shelter move-messages",
			says: []string{typed, "warren move kept --vhost shop --to-queue jobs"},
		},
		"aside, into a queue that exists": {
			site: unused().queue("kept", nil, holds(0)), plan: purgeTo("kept"), steps: "move-messages",
		},
		"aside, under a policy that would drop": {
			site: under(false, "max-length"), plan: purgeTo("kept"), steps: "declare-shelter move-messages",
		},
		"aside, under an operator's TTL": {
			site: under(true, "message-ttl"), plan: purgeTo("kept"), blocks: "destination-expires",
		},
		"aside, into a queue that drops": {
			site: under(false, "max-length").queue("kept", nil, holds(0)), plan: purgeTo("kept"), blocks: "destination-drops",
		},
		"aside, into a queue that expires": {
			site: under(false, "expires").queue("kept", nil, holds(0)), plan: purgeTo("kept"), blocks: "destination-expires",
		},
		"purge of dead letters": {
			site: deadLetters(2), plan: purgeTo(""),
			says: []string{"57 messages are being dead-lettered or delayed, and will stay"},
		},
		"purge of dead letters on 4.3": {
			site: deadLetters(3), plan: purgeTo(""), steps: "purge-queue", says: []string{"destroys 57 messages"},
		},
		"delete of dead letters": {
			site: deadLetters(2), plan: deleteTo(""), steps: "delete-queue", says: []string{"destroys 57 messages"},
		},
		"delete aside of dead letters": {site: deadLetters(2), plan: deleteTo("kept"), blocks: "messages-held"},
		"delete": {
			site: stuckSite(), plan: deleteTo(""), steps: "delete-queue",
			says: []string{typed, "destroys 630 messages", "1 consumer will be cancelled", "warren.aside.jobs"},
		},
		"delete of nothing": {site: newSite(), plan: deleteTo(""), says: []string{"nothing to delete"}},
		"delete, exclusive": {
			site: unused().with(func(s site) { s.Queues[0].Exclusive = true }), plan: deleteTo(""), blocks: "exclusive",
		},
		"delete aside": {
			site: unused(), plan: deleteTo("kept"), steps: "declare-shelter unbind move-messages remove-queue",
			says: []string{typed, "1 binding will go"},
		},
		"delete aside in use": {site: stuckSite(), plan: deleteTo("kept"), blocks: "has-consumers"},
	})
}

func TestPlanReplay(t *testing.T) {
	fed := func(kind, key string) site {
		return newSite().queue("jobs", nil, holds(25)).queue("orders", cluster.Table{"x-dead-letter-exchange": "dlx"},
			holds(0)).with(func(s site) {
			s.Exchanges = []cluster.Exchange{{Vhost: "shop", Name: "dlx", Type: kind}}
			s.Bindings = []cluster.Binding{
				{Vhost: "shop", Source: "dlx", Destination: "jobs", DestinationType: cluster.ToQueue, RoutingKey: key},
			}
		})
	}
	const replays = "replay-messages"
	all := replayOf(Replay{QueueID: jobs})
	checkPlans(t, map[string]planCase{
		"all": {
			site: fed("fanout", ""), plan: all, steps: replays,
			says: []string{"each of 25 messages", "takes the dead letters of orders"},
		},
		"limited": {
			site: fed("fanout", ""), plan: replayOf(Replay{QueueID: jobs, Limit: 5, Rate: 2}), steps: replays,
			says: []string{"up to 5 messages", "at most 2/s", `"limit":5,"rate":2`},
		},
		"keyed": {
			site: fed("direct", "order.paid"), plan: all, steps: replays, says: []string{"takes the dead letters of orders"},
		},
		"unfed": {
			site: newSite().queue("jobs", nil, holds(25)), plan: all, steps: replays, says: []string{"may have no origin"},
		},
		"empty": {site: newSite().queue("jobs", nil, holds(0)), plan: all, says: []string{"no ready message"}},
	})
}

func TestBadInputIsNamed(t *testing.T) {
	s := stuckSite().worker("hung", 1, 0, hung(0))
	for want, planner := range map[string]planner{
		"2 connections call themselves": closeOf("hung"),
		"choose a shorter one":          purgeTo(strings.Repeat("x", 256)),
		"name that one with --vhost":    replayOf(Replay{QueueID: cluster.QueueID{Vhost: "/", Name: "jobs"}}),
	} {
		if _, err := planner(s.observed()); !errors.Is(err, plan.ErrBadInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if p, err := purgeTo("jobs")(s.observed()); err == nil && !p.Blocked() {
		t.Error("a queue can be moved aside into itself")
	}
}

func TestADeadLetterGoesOnlyWhereItLastDied(t *testing.T) {
	s := newSite().queue("jobs", nil, holds(9)).queue("mail", nil, holds(0)).queue("stopped", nil, holds(0)).down(2)
	stopped, _ := s.find("stopped")
	stopped.Members = []string{"rabbit@a", "rabbit@c"}
	r := replayRouter{from: jobs, snapshot: s.Snapshot}
	diedIn := func(queues ...string) amqp.Table {
		var deaths []any
		for _, queue := range slices.Backward(queues) {
			deaths = append(deaths, amqp.Table{"queue": queue})
		}
		return amqp.Table{"x-death": deaths, "x-first-death-queue": queues[0]}
	}
	for _, tc := range []struct {
		headers   amqp.Table
		to, stays string
	}{
		{headers: diedIn("stopped", "mail"), to: "mail"},
		{headers: amqp.Table{"x-last-death-queue": "mail"}, to: "mail"},
		{headers: diedIn("deleted"), stays: "is gone"},
		{headers: diedIn("stopped"), stays: "is not available"},
		{headers: diedIn("jobs"), stays: "no origin"},
		{headers: amqp.Table{"x-death": []any{"mail"}}, stays: "no origin"},
		{stays: "no origin"},
	} {
		var m amqp.Message
		m.Headers = tc.headers
		got, err := r.decide(&m)
		if sent := got.Disposition == mover.Sent; err != nil || sent != (tc.to != "") || sent && got.Route.Queue != tc.to ||
			!strings.Contains(got.Reason, tc.stays) {
			t.Errorf("%v: got %+v, %v", tc.headers, got, err)
		}
	}
}
