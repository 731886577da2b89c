package mover

import (
	"context"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/run"
)

func upTo(n int) []int { return newModel(n, 0).remaining() }

// eachSeed runs on a clock that only moves when everything waits.
func eachSeed(t *testing.T, test func(t *testing.T, r *rand.Rand)) {
	for seed := range uint64(150) {
		synctest.Test(t, func(t *testing.T) {
			defer func() {
				if t.Failed() {
					t.Logf("seed %d", seed)
				}
			}()
			test(t, rand.New(rand.NewPCG(seed, 0)))
		})
	}
}

func pick[T any](r *rand.Rand, among ...T) T { return among[r.IntN(len(among))] }

func TestWithoutFaultsEachMessageMovesOnceInOrderAndNoneIsReturned(t *testing.T) {
	eachSeed(t, func(t *testing.T, r *rand.Rand) {
		total := r.IntN(200)
		m := newModel(total, pick[int64](r, -1, 0, 3, 20))
		m.answer = func(int) (time.Duration, error) { return time.Duration(r.IntN(30)) * time.Millisecond, nil }
		job := Job{
			Window: 1 + r.IntN(40), Limit: pick(r, 0, r.Int64N(220)), Rate: pick(r, 0, 0, 3.0, 200), BacklogOnly: r.IntN(2) == 0,
		}
		stopAfter := pick(r, time.Hour, time.Duration(r.IntN(500))*time.Millisecond)
		ctx, cancel := context.WithTimeout(t.Context(), stopAfter)
		defer cancel()

		s, err := m.run(ctx, job)

		want := int64(total)
		if job.Limit > 0 {
			want = min(want, job.Limit)
		}
		if stopped := err != nil && errors.Is(err, ctx.Err()); !stopped && (err != nil || s.Moved != want) {
			t.Fatalf("moved %d of %d: %v", s.Moved, want, err)
		}
		if !slices.Equal(slices.Concat(m.arrived, m.remaining()), upTo(total)) {
			t.Fatalf("arrived %v, remaining %v", m.arrived, m.remaining())
		}
		if m.returned > 0 || m.mostUnacked > job.Window || s.Moved != int64(len(m.arrived)) ||
			s.Remaining.Value != int64(len(m.ready)) {
			t.Fatalf("%d returned, %d held with a window of %d; %+v", m.returned, m.mostUnacked, job.Window, s)
		}
	})
}

func TestNoFaultLosesAMessageAndEachRepeatsAtMostAWindow(t *testing.T) {
	eachSeed(t, func(t *testing.T, r *rand.Rand) {
		const total = 120
		m, faults := newModel(total, pick[int64](r, -1, 0, 1, 4, 20)), 0
		m.answer = func(int) (time.Duration, error) {
			delay := time.Duration(r.IntN(30)) * time.Millisecond
			if r.IntN(12) > 0 {
				return delay, nil
			}
			faults++
			return delay, pick(r, errCutSource, errConfirmLost, errNeverAnswers, amqp.ErrClosed, amqp.ErrRejected, ErrUnfit)
		}
		job := Job{Window: 1 + r.IntN(20), Source: Source{Bounded: r.IntN(2) == 0}}
		for len(m.ready) > 0 {
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			_, _ = m.run(ctx, job)
			cancel()
		}
		found := slices.Sorted(slices.Values(slices.Concat(m.arrived, m.parked)))
		if repeats := len(found) - total; repeats > faults*job.Window {
			t.Fatalf("%d repeats from %d faults with a window of %d", repeats, faults, job.Window)
		}
		if !slices.Equal(slices.Compact(found), upTo(total)) {
			t.Fatalf("messages are lost; the limit of %d destroyed %v", m.limit, m.destroyed)
		}
	})
}

func TestLeftMessagesSurviveAnyNumberOfMoves(t *testing.T) {
	eachSeed(t, func(t *testing.T, r *rand.Rand) {
		m := newModel(30, pick[int64](r, -1, 0, 2, 20))
		job := Job{Window: 1 + r.IntN(20), Transform: func(m *amqp.Message) (Decision, error) {
			if number(m)%3 > 0 {
				return Leave("stays"), nil
			}
			return Send(amqp.ToQueue("to")), nil
		}}
		for range pick(r, 1, 1, 1, 25) {
			if s, err := m.run(t.Context(), job); err != nil || s.Left != 20 || s.Labels["stays"] != 20 ||
				s.Remaining.Value != 20 {
				t.Fatalf("%+v, %v", s, err)
			}
		}
		if len(m.arrived) != 10 || len(m.ready) != 20 {
			t.Fatalf("arrived %v, remaining %v", m.arrived, m.remaining())
		}
	})
}

func TestLeftMessagesAreCountedOnceAcrossAReconnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newModel(10, -1)
		m.answer = func(n int) (time.Duration, error) { return 0, map[int]error{3: amqp.ErrClosed}[n] }
		s, err := m.run(t.Context(), Job{Transform: func(m *amqp.Message) (Decision, error) {
			return []Decision{Leave("stays"), Send(amqp.ToQueue("to"))}[number(m)%2], nil
		}})
		if err != nil || s.Left != 5 || s.Labels["stays"] != 5 {
			t.Fatalf("%+v, %v", s, err)
		}
	})
}

func TestLostAcknowledgementsLeaveNoneOfTheBacklogBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newModel(100, -1)
		m.deaf = 30
		s, err := m.run(t.Context(), Job{BacklogOnly: true, Window: 10})
		if err != nil || len(m.ready) > 0 || len(m.arrived) <= 100 || s.InDoubt < int64(len(m.arrived)-100) {
			t.Errorf("%d arrived and %v remain: %+v, %v", len(m.arrived), m.remaining(), s, err)
		}
	})
}

func TestAcknowledgementsThatADeposedLeaderTookLeaveNoneOfTheBacklogBehind(t *testing.T) {
	m := newModel(500, 20)
	m.deposed = 100
	status, err := m.run(t.Context(), Job{BacklogOnly: true, Window: 50})
	repeats := int64(len(m.arrived) - 500)
	if err != nil || len(m.ready) > 0 || repeats == 0 || status.InDoubt < repeats {
		t.Errorf("%d are left and %d were repeated, with %d in doubt: %v", len(m.ready), repeats, status.InDoubt, err)
	}
}

func TestWhatTheSourceTakesBackAtACancelIsMovedInItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, limit := range []int64{-1, 20} {
			for _, late := range [][]stored{{{number: 10}}, {{number: 10}, {number: 11}}} {
				m := newModel(10, limit)
				m.late = late
				if _, err := m.run(t.Context(), Job{}); err != nil || !slices.Equal(m.arrived, upTo(10+len(late))) {
					t.Errorf("with a limit of %d, %v arrived: %v", limit, m.arrived, err)
				}
			}
		}
	})
}

func TestABacklogThatNeverComesIsNotTakenForMoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newModel(10, -1)
		m.answer = func(int) (time.Duration, error) { m.lags = true; return time.Millisecond, nil }
		if _, err := m.run(t.Context(), Job{}); !errors.Is(err, errLagging) || !slices.Equal(m.remaining(), upTo(10)[1:]) {
			t.Errorf("ended with %v, and %v remain", err, m.remaining())
		}
	})
}

func TestTheZerosOfAQueueWithoutALeaderDoNotEndAMove(t *testing.T) {
	for _, job := range []Job{{Expected: 500, Window: 4}, {Expected: 500, Window: 4, BacklogOnly: true}} {
		synctest.Test(t, func(t *testing.T) {
			m := newModel(500, -1)
			m.elected = time.Now().Add(10 * time.Second)
			m.answer = func(int) (time.Duration, error) { return 100 * time.Millisecond, nil }
			if _, err := m.run(t.Context(), job); err != nil || !slices.Equal(m.arrived, upTo(500)) {
				t.Errorf("ended with %v, and %d remain", err, len(m.ready))
			}
		})
	}
}

// A quorum queue of 3.13 would take back, out of order, what the late acknowledgements let it send.
func TestALinkThatStandsStillIsNotTakenForTheEndOfDeliveries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newModel(26, -1)
		m.answer = func(n int) (time.Duration, error) {
			if n == 3 {
				m.thaw = time.Now().Add(2 * stall)
			} else if n > 3 && m.cancelled.After(m.thaw.Add(-2*stall)) && m.cancelled.Before(m.thaw) {
				t.Error("it cancelled while the link stood still")
			}
			return time.Duration(n) * time.Millisecond, nil
		}
		if _, err := m.run(t.Context(), Job{BacklogOnly: true, Window: 20}); err != nil || len(m.ready) > 0 {
			t.Errorf("ended with %v, and %v remain", err, m.remaining())
		}
	})
}

func TestAMoveEndsIfItsSourceDeliversNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newModel(10, -1)
		m.withholds = true
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if _, err := m.run(ctx, Job{}); !errors.Is(err, errStarved) {
			t.Errorf("it ended with %v", err)
		}
	})
}

func TestATransformsErrorEndsTheMoveAtThatMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, refusal := newModel(100, -1), errors.New("not this one")
		_, err := m.run(t.Context(), Job{Transform: func(m *amqp.Message) (Decision, error) {
			return Send(amqp.ToQueue("to")), map[int]error{40: refusal}[number(m)]
		}})
		if !errors.Is(err, refusal) || !slices.Equal(m.arrived, upTo(40)) || !slices.Equal(m.remaining(), upTo(100)[40:]) {
			t.Fatalf("%v; arrived %v, remaining %v", err, m.arrived, m.remaining())
		}
	})
}

func TestRateIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		if _, err := newModel(1000, -1).run(t.Context(), Job{Rate: 100}); err != nil {
			t.Fatal(err)
		}
		if took := time.Since(began); took < 9900*time.Millisecond || took > 10500*time.Millisecond {
			t.Errorf("1,000 messages at 100 a second took %s", took)
		}
	})
}

func TestMoversShareOneBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size, budget, movers = 100_000, 250_000, 6
		shared, began := NewBudget(budget), time.Now()
		var work sync.WaitGroup
		for range movers {
			work.Go(func() {
				m := newModel(10, -1)
				m.bodySize, m.answer = size, func(int) (time.Duration, error) { return time.Second, nil }
				if s, err := m.run(t.Context(), Job{Budget: shared}); err != nil || s.Moved != 10 || m.mostUnacked > 2 {
					t.Errorf("%+v, %v; held %d", s, err, m.mostUnacked)
				}
			})
		}
		work.Wait()
		// Two fit at once, and each takes a second.
		if took := time.Since(began); took < movers*10/2*time.Second {
			t.Errorf("it took %s, so more than two were in flight", took)
		}
	})
}

func TestAMessageLargerThanTheBudgetTravelsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newModel(5, -1)
		m.bodySize = 1000
		if s, err := m.run(t.Context(), Job{Budget: NewBudget(100)}); err != nil || s.Moved != 5 || m.mostFlying != 1000 {
			t.Errorf("%+v, %v; %d bytes in flight", s, err, m.mostFlying)
		}
	})
}

func TestRoomIsNeverExceeded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newModel(100, 20)
		job := Job{Room: func(context.Context) (int64, error) { return int64(30 - len(m.arrived)), nil }}
		if s, err := m.run(t.Context(), job); !errors.Is(err, ErrFull) || s.Moved != 30 || s.Remaining.Value != 70 ||
			m.returned > 0 {
			t.Errorf("%+v, %v", s, err)
		}
		var waiting string
		job.Follow, job.Report = true, func(s Status) { waiting = s.Waiting }
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute+100*time.Millisecond)
		defer cancel()
		if _, err := m.run(ctx, job); !errors.Is(err, ctx.Err()) || !strings.Contains(waiting, "full") ||
			len(m.arrived) != 30 {
			t.Errorf("the follower ended with %v, waiting for %q", err, waiting)
		}
	})
}

func TestItGivesUpOnALinkThatStaysBrokenUnlessItFollows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newModel(5, 20)
		m.answer = func(int) (time.Duration, error) { return 0, amqp.ErrClosed }
		if _, err := m.run(t.Context(), Job{}); err == nil || !strings.Contains(err.Error(), "gave up") {
			t.Errorf("got %v", err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
		defer cancel()
		if _, err := m.run(ctx, Job{Follow: true}); !errors.Is(err, context.DeadlineExceeded) || len(m.ready) != 5 {
			t.Errorf("the follower ended with %v, and %v remain", err, m.remaining())
		}
	})
}

func TestAnUnansweredMessageIsSentAgainOnANewConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, silent := newModel(5, 20), true
		m.answer = func(n int) (time.Duration, error) {
			if n == 4 && silent {
				silent = false
				return 0, errNeverAnswers
			}
			return 0, nil
		}
		ctx, cancel := context.WithTimeout(t.Context(), 2*firstSilence)
		defer cancel()
		if _, err := m.run(ctx, Job{}); err != nil || len(m.ready) > 0 || !slices.Contains(m.arrived, 4) {
			t.Errorf("ended with %v; %v arrived and %v remain", err, m.arrived, m.remaining())
		}
	})
}

func TestASlowDestinationIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, sends := newModel(1, 20), 0
		m.answer = func(int) (time.Duration, error) { sends++; return 3 * firstSilence, nil }
		if s, err := m.run(t.Context(), Job{}); err != nil || s.Moved != 1 || sends != 3 {
			t.Errorf("ended with %v after %d sends: %+v", err, sends, s)
		}
	})
}

func TestALowRateIsNoSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, sends := newModel(3, 20), 0
		m.answer = func(int) (time.Duration, error) { sends++; return time.Second, nil }
		if s, err := m.run(t.Context(), Job{Rate: 0.5 / firstSilence.Seconds()}); err != nil || sends != 3 || s.InDoubt > 0 {
			t.Errorf("ended with %v after %d sends: %+v", err, sends, s)
		}
	})
}

func TestParkingQueueFitsAName(t *testing.T) {
	a, b := ParkingQueue(strings.Repeat("é", 127)+"a"), ParkingQueue(strings.Repeat("é", 127)+"b")
	if a == b || len(a) > amqp.MaxName || a != strings.ToValidUTF8(a, "?") {
		t.Errorf("%q and %q", a, b)
	}
}

func TestAFollowerUnderSteadyTrafficStopsPromptly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newModel(0, 20)
		traffic, endTraffic := context.WithCancel(t.Context())
		defer endTraffic()
		go func() {
			for n := 0; run.Pause(traffic, 10*time.Millisecond) == nil; n++ {
				m.mu.Lock()
				m.ready = append(m.ready, stored{number: n})
				m.link.deliver()
				m.mu.Unlock()
			}
		}()
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		began := time.Now()
		if s, _ := m.run(ctx, Job{Follow: true}); s.Moved < 490 || time.Since(began) > 6*time.Second {
			t.Errorf("it moved %d and ran for %s", s.Moved, time.Since(began))
		}
	})
}

func TestARejectionEndsTheMoveOnlyIfTheDestinationCanFill(t *testing.T) {
	for canFill, want := range map[bool]error{true: amqp.ErrRejected, false: nil} {
		synctest.Test(t, func(t *testing.T) {
			m := newModel(5, 20)
			m.answer = func(n int) (time.Duration, error) { return 0, map[int]error{1: amqp.ErrRejected}[n] }
			s, err := m.run(t.Context(), Job{CanFill: func(context.Context, string) bool { return canFill }})
			if !errors.Is(err, want) || (s.InDoubt == 0) != canFill { // what a lost node rejects, it may have stored
				t.Errorf("got %v with %d in doubt, want %v", err, s.InDoubt, want)
			}
		})
	}
}

func TestLargeMessagesBehindSmallOnesPauseTheSource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const budget, large = 400_000, 40_000
		m, paused := newModel(300, -1), false
		m.answer = func(n int) (time.Duration, error) {
			if paused = paused || m.link.paused; n == 2 {
				m.bodySize = large
			}
			return time.Second, nil
		}
		if s, err := m.run(t.Context(), Job{Budget: NewBudget(budget)}); err != nil || s.Moved != 300 || !paused ||
			m.mostFlying > budget/4 {
			t.Errorf("%+v, %v; paused %t, with %d bytes in flight", s, err, paused, m.mostFlying)
		}
	})
}

func TestOnlyTheChosenMoveAndTheOthersKeepTheirOrder(t *testing.T) {
	eachSeed(t, func(t *testing.T, r *rand.Rand) {
		total, every, limit := r.IntN(300), 1+r.IntN(40), pick(r, 0, 1, r.Int64N(20))
		m := newModel(total, -1)
		s, err := m.run(t.Context(), Job{
			Source: Source{Classic: true}, Window: 1 + r.IntN(40), Limit: limit, BacklogOnly: true, Rate: pick(r, 0, 50.0),
			Chooses: func(position int64, message *amqp.Message) bool {
				if position != int64(number(message)+1) {
					t.Errorf("message %d is at %d", number(message), position)
				}
				return position%int64(every) == 0
			},
		})
		var chosen, others []int
		for n := range total {
			if (n+1)%every == 0 && (limit == 0 || int64(len(chosen)) < limit) {
				chosen = append(chosen, n)
			} else {
				others = append(others, n)
			}
		}
		if err != nil || !slices.Equal(m.arrived, chosen) || !slices.Equal(m.remaining(), others) ||
			s.Moved != int64(len(chosen)) {
			t.Errorf("%v, %+v: %v arrived, want %v; %v stayed", err, s, m.arrived, chosen, m.remaining())
		}
	})
}

func TestAMessageComesBackFromWaitingAsItWas(t *testing.T) {
	was := &amqp.Message{From: amqp.Route{Exchange: "x", Key: "k"}, Content: amqp.Content{
		Priority: 200, Expiration: "5", UserId: "app", Headers: amqp.Table{"CC": []any{"more"}, reasonHeader: "why"},
	}}
	waiting := wrapped(was)
	if waiting.Priority != 0 || waiting.Expiration != "" || waiting.UserId != "" || hasCC(waiting) {
		t.Errorf("it could overtake, expire, be refused or be copied: %+v", waiting)
	}
	waiting.From, waiting.Headers["x-delivery-count"] = amqp.ToQueue("waiting"), int64(3)
	back := uncounted(waiting)
	if back.From.Queue = ""; !reflect.DeepEqual(back, was) {
		t.Errorf("got %+v, want %+v", back, was)
	}
}
