package savefile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/text"
)

// method is how a save comes by its messages.
type method string

const (
	removing method = "remove"
	draining method = "drain" // removing, until the queue is empty
	copying  method = "copy"  // taking them and giving them back
	// These two have no effect.
	peeking   method = "peek"
	streaming method = "stream"
)

func (w method) removes() bool { return w == removing || w == draining }

type save struct {
	cluster.QueueID
	Path   string             `json:"path"`
	Method method             `json:"way"`
	Only   transfer.Selection `json:"only,omitzero"`
	Limit  int64              `json:"limit,omitzero"`
	// Depth is how many messages a peek examines.
	Depth int64 `json:"depth,omitzero"`
}

func (save) Kind() string { return "save-messages" }

func (s save) what() string {
	if s.Limit > 0 {
		return "the first " + text.Number(s.Limit) + " of " + s.Only.Of(s.QueueID)
	}
	return s.Only.Of(s.QueueID)
}

func (s save) Run(ctx context.Context, env *run.Env) error {
	file, err := s.open(ctx, env)
	if err != nil {
		return err
	}
	switch s.Method {
	case removing, draining:
		err = s.remove(ctx, env, file)
	case copying:
		err = s.copy(ctx, env, file)
	default:
		err = s.read(ctx, env, file)
	}
	err = cmp.Or(err, file.close(err == nil))
	env.Count("saved", file.synced.messages)
	switch saved := text.Count(file.synced.messages, "message"); {
	case errors.Is(file.err, errDisplaced):
		env.Warn("By then the file held %s", saved)
	case err != nil && file.synced.messages == 0:
		_ = os.Remove(s.Path) // it would only stand in the way of the next try
	case err != nil:
		env.Note("Saved %s to %s so far", saved, s.Path)
	default:
		env.Note("Saved %s to %s", saved, s.Path)
	}
	return err
}

// open makes the file. Resumed, a removal adds to it, and a copy starts again.
func (s save) open(ctx context.Context, env *run.Env) (file *writer, err error) {
	h := header{
		Cluster: env.Access.Name, Vhost: s.Vhost, Queue: s.Name, At: time.Now().UTC().Format(time.RFC3339), Run: env.RunID,
	}
	if err = fs.ErrNotExist; env.Resumed {
		file, err = reopen(ctx, s.Path, h, s.Method.removes())
	}
	if errors.Is(err, fs.ErrNotExist) {
		if file, err = create(s.Path, h); err == nil && env.Resumed && s.Method.removes() {
			env.Note("%s was not there, so it has only what this attempt removes", s.Path)
		}
	}
	if err != nil && ctx.Err() == nil {
		return nil, run.Refuse("%w", unwritable(s.Path, err))
	}
	return file, err
}

func (s save) remove(ctx context.Context, env *run.Env, file *writer) (err error) {
	job := mover.Job{
		To: s.Path, Limit: s.Limit, Once: s.Limit > 0, // an acknowledgement that was lost would use up the limit twice
		Open:      func(context.Context) (mover.Sink, error) { return newSink(file), nil },
		Transform: func(*amqp.Message) (mover.Decision, error) { return mover.Send(amqp.Route{}), nil },
	}
	if s.Method == draining {
		_, err = transfer.Run(ctx, env, s.QueueID, job)
	} else {
		_, err = transfer.Choose(ctx, env, s.QueueID, &s.Only, nil, job)
	}
	if file.err != nil && err != nil {
		return fmt.Errorf("%w; once that is cured, `warren resume %s` carries on", err, env.RunID)
	}
	return err
}

func (s save) copy(ctx context.Context, env *run.Env, file *writer) error {
	_, err := transfer.Choose(ctx, env, s.QueueID, &s.Only, nil, mover.Job{
		Limit: s.Limit, Copies: true, Once: true, // after a lost link it would write the same ones again
		Transform: func(m *amqp.Message) (mover.Decision, error) { return mover.Leave(""), file.add(m) },
	})
	return err
}
