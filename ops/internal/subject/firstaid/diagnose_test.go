package firstaid

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/warren/warren/ops/cluster"
)

func TestDiagnoseNamesOneCauseAndNoOther(t *testing.T) {
	type history = cluster.History
	consumed := func(args cluster.Table, ready cluster.Trend, h history) site {
		return newSite().queue("jobs", args, holdingIn(ready, 10, h)).worker("worker", 10, 10, h, "jobs")
	}
	loop := history{Delivered: line(100, 20), Redelivered: line(90, 20)}
	// Each message takes 25 s, and the last was acknowledged 20 s ago.
	longJobs := sampled(func(second int64) int64 { return 100 + (second+10)/25 })
	diagnoses := map[string]Diagnosis{}
	for name, tc := range map[string]struct {
		site           site
		want           Kind
		says, culprits string
		unsettled      bool
	}{
		"busy and healthy": {site: consumed(nil, level(3), working(200)), says: "keeps up, at 200/s"},
		"draining": {
			site: consumed(nil, line(1800, -10), working(10)), says: "shrinking by 10/s, and should be gone in 2m",
		},
		"level": {site: consumed(nil, level(900), working(10)), says: "is about level"},
		"idle":  {site: newSite().queue("jobs", nil, history{}), says: "empty and idle"},
		"long jobs": {
			site: consumed(nil, level(900), history{Delivered: longJobs, Acked: longJobs}), unsettled: true,
			says: "Cannot tell yet",
		},
		"polled with get": {site: newSite().queue("jobs", nil, holdingIn(level(2), 0, working(5))), says: "keeps up"},
		"one lost consumer's returns": {
			site: consumed(nil, level(3), history{
				Delivered: line(1010, 50), Acked: line(1000, 50),
				Redelivered: sampled(func(s int64) int64 { return 10 * (s / 50) }),
			}), says: "keeps up",
		},
		"no consumers": {
			site: newSite().queue("jobs", nil, history{Ready: line(40, 3), Published: line(40, 3)}), want: NoConsumers,
			says: "220 ready messages. Publishers send 3/s",
		},
		"stuck": {
			site: stuckSite(), want: StuckConsumers, culprits: "hung",
			says: "10 messages with a prefetch of 10, and has acknowledged nothing for a minute or more; 620 more are ready",
		},
		"stuck among working ones": {
			site: newSite().queue("jobs", nil, holdingIn(level(0), 6, working(40))).worker("fine", 50, 1, working(40),
				"jobs").worker("hung", 5, 5, hung(5), "jobs"),
			want: StuckConsumers, culprits: "hung", says: "1 of 2 consumers is stuck",
		},
		"stuck behind a channel's other queue": {
			site: newSite().queue("jobs", nil, holdingIn(level(70), 5, hung(5))).queue("other", nil, history{}).worker("both", 5,
				6, working(9), "jobs", "other"),
			want: StuckConsumers, culprits: "both", says: "It holds 5 messages",
		},
		"stuck single active": {
			site: newSite().queue("jobs", cluster.Table{"x-single-active-consumer": true}, holdingIn(level(70), 4, hung(4))).
				worker("hung", 4, 4, hung(4), "jobs").worker("next", 4, 0, history{},
				"jobs").with(func(s site) { s.Details[0].Consumers[1].Active = false }),
			want: StuckSingleActive, culprits: "hung", says: "1 consumer waits behind it",
		},
		"blocked by an alarm": {
			site: stuckSite().with(func(s site) { s.Connections[0].State, s.Nodes[1].DiskAlarm = "blocked", true }),
			want: BlockedConsumers, culprits: "hung", says: "An alarm on rabbit@b",
		},
		"loop under 4.x's default limit": {
			site: consumed(nil, level(50), loop), want: RedeliveryLoop, culprits: "worker",
			says: "after 21 returns a message is dropped",
		},
		"loop with a dead-letter exchange": {
			site: consumed(cluster.Table{"x-delivery-limit": 3, "x-dead-letter-exchange": "dlx"}, level(50), loop),
			want: RedeliveryLoop, culprits: "worker", says: "after 4 returns a message is dead-lettered",
		},
		"loop on 3.13": {
			site: consumed(nil, level(50), loop).with(func(s site) {
				s.Overview.Version = cluster.Version{Major: 3, Minor: 13}
			}),
			want: RedeliveryLoop, culprits: "worker", says: "no delivery limit",
		},
		"slow": {
			site: consumed(nil, line(100, 25), working(10)), want: SlowConsumers,
			says: "arrive at 35/s and leave at 10/s, so the backlog of 1,600 grows by 25/s. At 10/s each, 3 more consumers",
		},
		"slow single active": {
			site: consumed(cluster.Table{"x-single-active-consumer": true}, line(100, 25), working(10)), want: SlowConsumers,
			says: "more would not help",
		},
		"dropping": {
			site: consumed(cluster.Table{"x-max-length": 100}, level(100), working(10)), want: LengthLimit,
			says: "drops its oldest",
		},
		"rejecting": {
			site: consumed(cluster.Table{"x-max-length": 100, "x-overflow": "reject-publish"}, level(101), working(10)),
			want: LengthLimit, says: "rejects new messages",
		},
		"rejecting on its way down to 80%": {
			site: consumed(cluster.Table{"x-max-length": 100, "x-overflow": "reject-publish"}, level(85), history{
				Published: line(900, 30), Delivered: line(1010, 10), Acked: line(1000, 10),
			}),
			want: LengthLimit, says: "fewer arrive than are sent",
		},
		"near a limit that it has not met": {
			site: consumed(cluster.Table{"x-max-length": 100, "x-overflow": "reject-publish"}, level(85), history{
				Published: line(900, 10), Delivered: line(1010, 10), Acked: line(1000, 10),
			}),
			says: "about level",
		},
		"the newest sample repeats the last": {
			site: consumed(nil, level(3), history{
				Delivered: sampled(func(s int64) int64 { return 110 + 9*min(s, 55) }),
				Acked:     sampled(func(s int64) int64 { return 100 + 9*min(s, 55) }),
			}),
			says: "keeps up, at 9/s",
		},
		"a leap is not growth": {
			site: consumed(nil, sampled(func(s int64) int64 { return (30 + s) * (s / 50) }), working(4)), unsettled: true,
			says: "15s of figures to compare rates",
		},
		"draining after a leap": {
			site: consumed(nil, sampled(func(s int64) int64 { return (2000 - 4*s) * (s / 40) }), working(4)),
			says: "shrinking by 4/s",
		},
		"just connected": {
			site: newSite().queue("jobs", nil, holds(0)).worker("new", 10, 0, history{}, "jobs").with(func(s site) {
				s.Connections[0].ConnectedAt = taken.Add(-2 * step)
			}),
			unsettled: true, says: "only just connected",
		},
		"full of bytes": {
			site: consumed(cluster.Table{"x-max-length-bytes": 5050}, level(50), working(10)), want: LengthLimit,
			says: "max-length-bytes",
		},
		"under its limit": {site: consumed(cluster.Table{"x-max-length": 100}, level(60), working(10)), says: "about level"},
		"no majority": {
			site: stuckSite().down(1, 2), want: NoMajority, says: "Any 1 of rabbit@b and rabbit@c must return",
		},
		"no leader": {site: stuckSite().down(0), want: NoLeader, says: "2 of its 3 members are live"},
		"classic queue without its node": {
			site: stuckSite().down(0).with(func(s site) {
				s.Queues[0].Type, s.Queues[0].Members = cluster.Classic, []string{"rabbit@a"}
			}), want: NoLeader, says: "Start rabbit@a",
		},
		"stream": {
			site: stuckSite().with(func(s site) { s.Queues[0].Type = cluster.Stream }), says: "its length is not a backlog",
		},
		"no figures": {
			site: stuckSite().with(func(s site) { s.Details[0] = cluster.QueueDetail{QueueID: jobs} }), unsettled: true,
			says: "the broker has no figures",
		},
		"one reading": {
			site: stuckSite().with(func(s site) { s.Details[0].History, s.Channels[0].History = nil, nil }), unsettled: true,
			says: "Cannot tell: there is only one reading",
		},
		"unread": {
			site: stuckSite().with(func(s site) {
				s.Details, s.Readings[cluster.PartDetails] = nil, cluster.Reading{Error: "timed out"}
			}),
			unsettled: true, says: "could not be read: timed out",
		},
		"just delivered": {
			site: newSite().queue("jobs", nil, history{
				Ready: level(50), Unacked: sampled(func(s int64) int64 { return 10 * (s / 55) }),
				Delivered: sampled(func(s int64) int64 { return 10 * (s / 55) }),
			}).
				worker("new", 10, 10, history{}, "jobs"),
			unsettled: true, says: "not for the 15s that would show them stuck",
		},
	} {
		d := explain(tc.site.Snapshot, jobs)
		diagnoses[name] = d
		t.Run(name, func(t *testing.T) {
			var kinds, culprits string
			for _, cause := range d.Causes {
				kinds += string(cause.Kind)
				for _, c := range cause.Culprits {
					culprits += c.Name
				}
			}
			if kinds != string(tc.want) || culprits != tc.culprits || d.Settled == tc.unsettled {
				t.Errorf("got the causes %q and the culprits %q, settled %v: %s", kinds, culprits, d.Settled, d.Summary)
			}
			requireSays(t, d, tc.says)
		})
	}
	requireGolden(t, "diagnoses.json", diagnoses)
}

func TestTheConsumersAskedForHoldTheBacklogLevelAndNoFewerWould(t *testing.T) {
	const each = 10
	for consumers := int64(1); consumers <= 6; consumers++ {
		for growth := int64(5); growth <= 200; growth += 15 {
			s := newSite().queue("jobs", nil, holdingIn(line(500, growth), consumers, working(each*consumers)))
			for range consumers {
				s.worker("worker", 10, 1, working(each), "jobs")
			}
			d := explain(s.Snapshot, jobs)
			if len(d.Causes) != 1 {
				t.Fatalf("%d consumers, growing by %d: %s", consumers, growth, d.Summary)
			}
			if more := int64(d.Causes[0].MoreConsumers); more*each < growth || (more-1)*each >= growth {
				t.Errorf("%d consumers, growing by %d: %d more are asked for", consumers, growth, more)
			}
		}
	}
}

func TestClientsComeWorstFirst(t *testing.T) {
	s := newSite().queue("jobs", nil, holdingIn(level(0), 20, working(50))).
		worker("idle", 10, 0, cluster.History{}, "jobs").worker("fine", 10, 2, working(30), "jobs").
		worker("feeder", 0, 0, cluster.History{Published: line(0, 50)}).worker("full", 10, 10, working(20),
		"jobs").worker("hung", 8, 8, hung(8), "jobs")
	s.Connections[2].Node = "rabbit@b"
	for of, want := range map[clientsRequest]string{
		{}: "hung stuck 8 0, full full 10 20, fine working 2 30, feeder publishing 0 0, " +
			"idle idle 0 0",
		{Vhost: "shop", Queue: "jobs"}: "hung stuck 8 0, full full 10 20, fine working 2 30, idle idle 0 0",
		{Node: "rabbit@b"}:             "feeder publishing 0 0",
		{Vhost: "other"}:               "",
	} {
		var got []string
		for _, c := range of.clients(s.Snapshot) {
			got = append(got, fmt.Sprint(c.Name, " ", c.State, " ", c.Unacked.Value, " ", c.AckRate.Value))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%+v: got %q, want %q", of, got, want)
		}
	}
}

func explained(s site) (lines []string) {
	Diagnose(s.Snapshot)
	for _, risk := range s.Risks() {
		if risk.Severity != cluster.Notice {
			lines = append(lines, risk.Kind+": "+risk.Summary)
		}
	}
	return lines
}

func TestOneReadingListsThePressingCauses(t *testing.T) {
	s := stuckSite().queue("deserted", nil, cluster.History{Ready: line(100, 5)}).queue("dead", nil,
		cluster.History{Ready: level(9000)}).
		queue("burst", nil, cluster.History{Ready: sampled(func(second int64) int64 { return 900 * (second / 55) })}).
		queue("long-job", nil, holdingIn(level(0), 1, hung(1))).worker("patient", 1, 1, hung(1), "long-job")
	want := []string{
		"stuck-consumers: shop/jobs: the only consumer is stuck", "no-consumers: shop/deserted: the queue has no consumers",
	}
	if diff := cmp.Diff(want, explained(s)); diff != "" {
		t.Error(diff)
	}
}

func TestACauseTakesThePlaceOfAGrowingBacklog(t *testing.T) {
	s := stuckSite().queue("mail", nil, holdingIn(level(80), 3, hung(3))).worker("mailer", 3, 3, hung(3), "mail").
		queue("puzzle", nil, holdingIn(level(90), 1, working(5))).worker("fine", 9, 1, working(5), "puzzle")
	for i := range s.Queues {
		s.Queues[i].Trend = line(100, 5)
	}
	want := []string{"stuck-consumers: 2 queues have stuck consumers", "growing: 1 queue has a growing backlog"}
	if diff := cmp.Diff(want, explained(s)); diff != "" {
		t.Error(diff)
	}
}

func TestManyGrowingQueuesDoNotHideAStuckOne(t *testing.T) {
	s := stuckSite()
	for i := range 100 {
		name := fmt.Sprint("growing-", i)
		q, _ := s.queue(name, nil, cluster.History{Ready: line(9000, 5)}).find(name)
		q.Trend = line(9000, 5)
	}
	verdicts, rounds := map[cluster.QueueID]cluster.Verdict{}, 0
	for all := suspects(s.Snapshot); len(verdicts) < len(all); rounds++ {
		now := taken.Add(time.Duration(rounds) * step)
		round := nextRound(all, verdicts, now)
		setVerdicts(newEvidence(s.Snapshot), round, verdicts, now)
		if unexamined := findings(verdicts, all).Unexamined; len(round) != perRound || verdicts[jobs].Risk.Kind == "" ||
			rounds == 0 && unexamined != 101-perRound || rounds > 10 {
			t.Fatalf("round %d is %v, and leaves %d unexamined", rounds, round, unexamined)
		}
	}
}
