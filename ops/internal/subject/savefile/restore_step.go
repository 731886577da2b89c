package savefile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/text"
)

type restore struct {
	Path string `json:"path"`
	// Digest and Messages are of the file as it was checked.
	Digest   string          `json:"sha256"`
	Messages int64           `json:"messages"`
	To       cluster.QueueID `json:"to"`
	Rate     float64         `json:"rate,omitzero"`
}

func (restore) Kind() string { return "restore-messages" }

func (s restore) Run(ctx context.Context, env *run.Env) error {
	file, err := open(s.Path, os.O_RDONLY)
	if err != nil {
		return run.Refuse("%s cannot be read: %w; put it back, and resume", s.Path, err)
	}
	defer file.Close()
	if now, err := digest(file.whole()); err != nil {
		return run.Refuse("%s cannot be read: %w", s.Path, cause(err))
	} else if now != s.Digest {
		return run.Refuse("%s has changed since it was checked; put it back as it was, or start a new restore", s.Path)
	}
	saved := newMessages(file.whole())
	list := &mover.List{
		Length: s.Messages, Keep: func(p mover.Progress) error { return env.Save(p) },
		Read: func(index int64) (*amqp.Message, error) {
			m, err := saved.at(index)
			if file.changed() {
				err = errors.New("it was changed during the restore")
			}
			if err != nil {
				return nil, fmt.Errorf("%s cannot be read at line %d: %w", s.Path, saved.number, cause(err))
			}
			return m, nil
		},
	}
	if env.Load(&list.Progress) && !list.Progress.Exact {
		env.Warn("The last attempt was cut off, so up to %s may reach %s twice",
			text.Count(min(list.Left(), mover.DefaultWindow), "message"), s.To)
	}
	status, err := transfer.Unload(ctx, env, list, s.To, s.Rate)
	env.Count("restored", status.Moved)
	env.Count("remaining", list.Left())
	env.Note("Restored %s of %s from %s", text.Number(s.Messages-list.Left()), text.Count(s.Messages, "message"), s.Path)
	if len(list.Refused) == 0 {
		return err
	}
	s.nameRefused(env, saved, list.Refused)
	return cmp.Or(err, fmt.Errorf("%s refused, and %s only in the file; once the cause is cured, `warren resume %s` "+
		"sends just those", text.CountVerb(len(list.Refused), "message", "was", "were"),
		text.Agree(len(list.Refused), "is", "are"), env.RunID))
}

// nameRefused gives every line, by reason.
func (s restore) nameRefused(env *run.Env, saved *messages, refused map[int64]string) {
	var reasons []string
	numbers := map[string][]string{}
	for _, index := range slices.Sorted(maps.Keys(refused)) {
		reason, number := refused[index], "?"
		if _, err := saved.seek(index); err == nil {
			number = strconv.FormatInt(saved.number, 10)
		}
		if numbers[reason] = append(numbers[reason], number); len(numbers[reason]) == 1 {
			reasons = append(reasons, reason)
		}
	}
	for _, reason := range reasons {
		all := numbers[reason]
		env.Warn("Not restored: %s %s: %s", text.Agree(len(all), "line", "lines"), text.List(all, len(all)), reason)
	}
}
