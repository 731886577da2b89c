package dr

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// skipProcessed sets aside the copies that a watcher had found processed, and had not taken yet.
type skipProcessed struct{ guard }

func (skipProcessed) Kind() string { return "dr-skip-processed" }

func (s skipProcessed) Run(ctx context.Context, env *run.Env) error {
	r, err := s.stored(ctx, env.Conn)
	if r == nil || r.Phase != Protected && r.Phase != Switching { // the queues may be in use by now
		return err
	}
	stored, err := record.Read(ctx, env.Broker, progressRecords, s.Vhost)
	if err != nil || stored.Value.Began != r.Began {
		return err
	}
	var jobs []mover.Skim
	for _, q := range r.Queues {
		if at := stored.Value.Queues[q.Name].point; at.due() {
			jobs = append(jobs, r.skim(q, at))
		}
	}
	if stored.Value.Caught.due() {
		jobs = append(jobs, r.skimCatch(Copy, stored.Value.Caught, stored.Value.Queues))
	}
	endpoint, err := transfer.Endpoint(ctx, env.Conn, s.Vhost)
	if err != nil {
		return err
	}
	skimmer, err := mover.NewSkimmer(ctx, endpoint)
	if err != nil {
		return err
	}
	defer skimmer.Close()
	// Whatever holds this up, clients must not wait for it: the rest is only repeated.
	ctx, cancel := context.WithTimeout(ctx, env.Limit(skipLimit))
	defer cancel()
	var group errgroup.Group
	group.SetLimit(skimLanes)
	for _, job := range jobs {
		job.Allowed = func(context.Context) error { return nil }
		group.Go(func() error {
			went, _, err := skimmer.Run(ctx, job)
			if env.Count("set_aside", went); went > 0 {
				tally := plan.Tally{Taken: went, Arrived: went}
				err = errors.Join(err, env.Account(plan.Entry{QueueID: s.id(job.Queue), To: job.Into, Tally: tally}))
			}
			return err
		})
	}
	return group.Wait()
}

const skipLimit = 30 * time.Second

// replayProcessed gives back the copies that were found processed since a moment.
type replayProcessed struct {
	guard
	From  string    `json:"from"`
	Since time.Time `json:"since,omitzero"`
	// Into has the queue to fill, by the queue that a copy came from.
	Into map[string]string `json:"into"`
}

func (replayProcessed) Kind() string { return "dr-replay-processed" }

func (s replayProcessed) Run(ctx context.Context, env *run.Env) error {
	if some, err := s.awaitBacklog(ctx, env, s.From); !some {
		return err
	}
	here := transfer.Destination{Conn: env.Conn, Vhost: s.Vhost,
		Full: func(m *amqp.Message, queue string) mover.Decision {
			if ours(queue) {
				return mover.Leave("for a full queue")
			}
			return mover.Send(m.To(heldName(queue)))
		},
	}
	status, err := transfer.Deliver(ctx, env, s.id(s.From), here, mover.Job{
		To: "their queues", BacklogOnly: true,
		Transform: func(m *amqp.Message) (mover.Decision, error) {
			queue, known := s.Into[m.Parked.From]
			if !known || m.Parked.At.Before(s.Since) {
				return mover.Leave("not asked for"), nil
			}
			return mover.Send(m.To(queue)), nil
		},
	})
	env.Note("%s that had been processed will be delivered again", text.Count(status.Moved, "message"))
	return err
}
