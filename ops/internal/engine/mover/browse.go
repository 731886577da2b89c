package mover

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/warren/warren/ops/internal/adapter/amqp"
)

// MostAtOnce is the largest prefetch.
const MostAtOnce = math.MaxUint16

// Browse takes a queue's first n messages, shows each to see as Fresh gives it, and gives them all back. It asks for
// them in one go, so a quorum queue hands them out, and takes them back, as one. It returns how many came.
func Browse(ctx context.Context, source Source, n int, see func(*amqp.Message)) (came int, err error) {
	in, err := source.Consumer(ctx, "look", source.Queue)
	if err != nil {
		return 0, err
	}
	defer func() { err = cmp.Or(ctx.Err(), err, in.Close()) }()
	defer context.AfterFunc(ctx, in.Abort)()
	deliveries, err := in.Subscribe(n)
	for silences := 0; err == nil && came < n; {
		select {
		case m, open := <-deliveries:
			if !open {
				return came, cmp.Or(in.Err(), errCancelled)
			}
			in.Pause(true) // or large ones would pile up
			see(Fresh(m))
			in.Pause(false)
			came, silences = came+1, 0
		case <-time.After(dry):
			var ready int64
			if ready, err = in.Ready(); ready == 0 && len(deliveries) == 0 {
				return came, err
			} else if silences++; time.Duration(silences)*dry > firstSilence {
				return came, errors.New("the queue delivers nothing; another consumer may have it to itself")
			}
		}
	}
	return came, err
}
