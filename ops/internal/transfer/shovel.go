package transfer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/broker"
	"github.com/warren/warren/ops/internal/mover"
	"github.com/warren/warren/ops/internal/run"
	"github.com/warren/warren/ops/internal/steps"
	"github.com/warren/warren/ops/text"
)

const (
	// A shovel ends by itself after a batch. A stop waits for that and repeats nothing, and a killed warren leaves nothing running for long.
	batchSize = 20_000
	// fetchedAhead is how many messages a shovel takes beyond its batch, and gives back when it ends.
	fetchedAhead = 1000
	// catchUps bounds the batches that find a source refilled, unless the move follows it.
	catchUps = 3

	shovelPause = 50 * time.Millisecond
	shovelRest  = time.Second
	// shovelIdle is how long a shovel may wait for messages that others have taken. Removing it repeats one that arrives just then.
	shovelIdle = 5 * time.Second
)

// shovel has the broker move messages within its cluster, by the "local" protocol, which converts nothing.
type shovel struct {
	Move
	// to and kind are the destination's.
	to   cluster.Settings
	kind cluster.QueueType

	// host is the node on which a shovel is defined, and so runs. It is nil where that cannot be the right one.
	host     *broker.Client
	env      *run.Env
	job      mover.Job
	status   mover.Status
	password string
}

type shovelDefinition struct {
	SourceProtocol         string `json:"src-protocol"`
	SourceURI              string `json:"src-uri"`
	SourceQueue            string `json:"src-queue"`
	SourcePredeclared      bool   `json:"src-predeclared"`
	DeleteAfter            int64  `json:"src-delete-after"`
	DestinationProtocol    string `json:"dest-protocol"`
	DestinationURI         string `json:"dest-uri"`
	DestinationQueue       string `json:"dest-queue"`
	DestinationPredeclared bool   `json:"dest-predeclared"`
	AckMode                string `json:"ack-mode"`
	ReconnectDelay         int    `json:"reconnect-delay"`
}

// shovelName is also that of the shovel's user, which keeps the operator's password out of its definition.
func shovelName(from cluster.QueueID) string { return cluster.ShovelPrefix + from.Digest() }

// place finds the node of a classic source. From any other, a shovel's end can overtake its last acknowledgements.
func (s *shovel) place(ctx context.Context, conn *run.Conn, source cluster.Queue) {
	if s.host = conn.Broker; source.Type == cluster.Classic {
		s.host = conn.Broker.On(ctx, source.Leader)
	}
}

// run goes on from what the mover has done.
func (s *shovel) run(ctx context.Context, l *ledger, job mover.Job, before mover.Status) (_ mover.Status, err error) {
	s.env, s.job, s.status = l.env, job, before
	if s.status.Into == nil {
		s.status.Into = map[string]int64{}
	}
	to, err := l.destination(ctx, l.env.Conn, s.To)
	if err != nil {
		return s.status, err
	}
	to.mayExpire = true
	defer func() {
		if s.password != "" {
			err = cmp.Or(err, removeShovel(context.WithoutCancel(ctx), s.env, s.From))
		}
	}()
	for caughtUp := 0; err == nil && (job.Follow || caughtUp < catchUps); {
		var n int64
		n, err = s.nextBatch(ctx, l.source, to)
		switch {
		case job.Follow && (errors.Is(err, mover.ErrFull) || err == nil && n == 0 && !s.spent()):
			if s.status.Waiting = ""; err != nil {
				s.status.Waiting = "the destination is full"
			}
			job.Report(s.status)
			err = run.Pause(ctx, shovelRest)
		case err != nil || n == 0:
			return s.status, err
		default:
			if n == s.status.Remaining.Value {
				caughtUp++
			}
			err = cmp.Or(s.prepare(ctx, to), ctx.Err())
			if err == nil {
				err = cmp.Or(s.moveBatch(ctx, n), ctx.Err())
			}
		}
	}
	return s.status, err
}

func (s *shovel) spent() bool { return s.job.Limit > 0 && s.status.Taken() >= s.job.Limit }

// nextBatch is how many messages are ready and certain to fit: the shovel would try a rejected one until its delivery limit.
func (s *shovel) nextBatch(ctx context.Context, from, to *balance) (int64, error) {
	h, err := s.env.Glance(ctx, s.From)
	if err != nil || s.spent() {
		return 0, err
	}
	if s.status.Remaining = h.Ready; !h.Ready.Known {
		return 0, errors.New("the broker gives no count of " + s.From.String())
	}
	n := min(h.Ready.Value, batchSize)
	if s.job.Limit > 0 {
		n = min(n, s.job.Limit-s.status.Taken())
	}
	if n == 0 || !to.settings.Bounded() || to.queue.Type == cluster.Stream || dropsAccepted(s.env.Plan, s.To) {
		return n, nil
	}
	room, err := s.room(ctx, to)
	if err == nil && (room <= 0 || from.settings.DeliveryLimit.Known && room < min(n, fetchedAhead)) { // the same ones would be given back again and again
		err = mover.ErrFull
	}
	return min(n, room), err
}

// room leaves some for what the destination's own publishers send during a batch.
func (s *shovel) room(ctx context.Context, to *balance) (int64, error) {
	h, counting := s.env.Glance(ctx, s.To)
	there, err := s.env.Broker.Detail(ctx, s.To)
	if err = cmp.Or(counting, err); err != nil {
		return 0, err
	}
	if limit := to.settings.MaxBytes; limit.Known {
		if here, err := s.env.Broker.Detail(ctx, s.From); err != nil || !here.Bytes.Known || here.Bytes.Value+there.Bytes.Value > limit.Value {
			return 0, err
		}
	}
	if !to.settings.MaxLength.Known {
		return batchSize, nil
	}
	return to.settings.MaxLength.Value - h.Ready.Value - int64(there.Flow.Publish.Rate.Value), nil
}

// prepare makes, once, the shovel's user, and somewhere for kept messages to expire into.
func (s *shovel) prepare(ctx context.Context, to *balance) error {
	if s.password != "" {
		return nil
	}
	if s.Keep && !to.settings.DeadLetterExchange.Known {
		parking := cluster.QueueID{Vhost: s.To.Vhost, Name: mover.ParkingQueue(s.To.Name)}
		if err := cmp.Or(s.env.Do(ctx, steps.Shelter(s.env.Role(), parking)), s.env.Do(ctx, steps.ShelterExpiringInto(s.env.Role(), s.To, parking.Name))); err != nil {
			return err
		}
		s.env.Note("A message with a TTL of its own keeps it, and goes from %s to %s when that is up", s.To.Name, parking.Name)
	}
	user, queues := shovelName(s.From), cluster.ExactPattern(s.From.Name, s.To.Name)
	s.password = rand.Text()
	err := s.env.Broker.PutUser(ctx, cluster.User{Name: user, Tags: []string{}}, s.password)
	for _, vhost := range slices.Compact([]string{s.From.Vhost, s.To.Vhost}) {
		if err == nil {
			err = s.env.Broker.PutPermission(ctx, cluster.Permission{User: user, Vhost: vhost, Configure: queues, Write: queues, Read: queues})
		}
	}
	if s.env.PassOnSigns(s.From, s.To); s.host == nil {
		s.env.Warn("warren has no URL of the node that holds %s, so the last messages of a batch can arrive twice; list every node's URL", s.From)
	}
	run.Shared(s.env, "shovel told", func() *sync.Once { return new(sync.Once) }).Do(func() {
		s.env.Note("The broker's own shovel moves the messages, which keeps whole those that are dead letters, or came by AMQP 1.0 or MQTT 5")
	})
	return err
}

func (s *shovel) uri(vhost string) string {
	return "amqp://" + url.UserPassword(shovelName(s.From), s.password).String() + "@/" + url.PathEscape(vhost)
}

// moveBatch returns when the shovel has ended, or has been removed because it could not.
func (s *shovel) moveBatch(stop context.Context, n int64) error {
	ctx, name := context.WithoutCancel(stop), shovelName(s.From)
	host := cmp.Or(s.host, s.env.Broker)
	if err := host.PutShovel(ctx, s.From.Vhost, name, shovelDefinition{
		SourceProtocol: "local", SourceURI: s.uri(s.From.Vhost), SourceQueue: s.From.Name, SourcePredeclared: true, DeleteAfter: n,
		DestinationProtocol: "local", DestinationURI: s.uri(s.To.Vhost), DestinationQueue: s.To.Name, DestinationPredeclared: true, AckMode: "on-confirm",
	}); err != nil {
		return err
	}
	s.status.Returned = true
	var done int64
	advance := func(to int64) {
		s.status.Moved, s.status.Into[s.To.Name] = s.status.Moved+to-done, s.status.Into[s.To.Name]+to-done
		s.status.Remaining.Value, done = max(s.status.Remaining.Value-(to-done), 0), to
	}
	for progress := time.Now(); ; time.Sleep(min(max(shovelPause, time.Since(progress)/4), shovelRest)) {
		now, err := host.Shovel(ctx, s.From.Vhost, name)
		if err == nil && !now.Defined {
			if advance(n); s.host == nil {
				s.status.InDoubt += min(n, fetchedAhead)
			}
			return nil
		}
		if now.Forwarded.Value > done {
			advance(now.Forwarded.Value)
			progress = time.Now()
		}
		if s.status.Waiting = ""; now.Blocked == "blocked" || now.State == "blocked" {
			s.status.Waiting = "the broker has an alarm"
		}
		s.job.Report(s.status)
		switch still := time.Since(progress); {
		case still < shovelIdle:
		case now.State == "terminated":
			s.status.InDoubt += min(done, fetchedAhead)
			return fmt.Errorf("the broker's shovel stopped: %s", cmp.Or(now.Reason, "its log says why"))
		case now.Forwarded.Known && s.drained(ctx), stop.Err() != nil && (s.status.Waiting != "" || still > afterword):
			_, err := broker.Found(s.env.Broker.DeleteShovel(ctx, s.From.Vhost, name))
			return err
		case still > s.job.Patience && s.status.Waiting == "":
			s.status.InDoubt += min(done, fetchedAhead)
			return cmp.Or(err, fmt.Errorf("the broker's shovel has moved nothing for %s; its log says why", text.Duration(still)))
		}
	}
}

// drained reports whether the shovel waits for messages that other consumers, or expiry, have taken.
func (s *shovel) drained(ctx context.Context) bool {
	h, err := s.env.Glance(ctx, s.From)
	return err == nil && h.Ready == cluster.Known[int64](0) && s.status.Waiting == "" && (h.Unacked.Value == 0 || h.Consumers.Value > 1)
}

func removeShovel(ctx context.Context, env *run.Env, from cluster.QueueID) error {
	_, shovel := broker.Found(env.Broker.DeleteShovel(ctx, from.Vhost, shovelName(from)))
	_, user := broker.Found(env.Broker.DeleteUser(ctx, shovelName(from)))
	return cmp.Or(shovel, user)
}

// awaitLeftover lets the batch of a killed warren end, and removes what that has left.
func awaitLeftover(ctx context.Context, env *run.Env, from cluster.QueueID) error {
	left := env.MayBeHalfDone()
	err := env.Until(ctx, afterword, "an earlier move's shovel to end", func(ctx context.Context) (bool, error) {
		defined, _ := env.Broker.ShovelDefined(ctx, from.Vhost, shovelName(from)) // a user who cannot see one cannot have made one
		left = left || defined
		return !defined, nil
	})
	if left && ctx.Err() == nil {
		if err = removeShovel(ctx, env, from); errors.Is(err, broker.ErrDenied) {
			return nil
		}
	}
	return err
}
