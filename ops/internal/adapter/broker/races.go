package broker

import (
	"context"
	"encoding/json"
	"errors"
	"time"
)

const (
	readAttempts = 3
	// listPause lets a connection or node finish coming or going. A single object needs none: it is gone already.
	listPause = 500 * time.Millisecond
)

// askAgain repeats a read that may have raced with a deletion.
func askAgain(ctx context.Context, pause time.Duration, ask func() error) error {
	for attempt := 1; ; attempt++ {
		err := ask()
		if !raced(err) || attempt == readAttempts {
			return err
		}
		sleep(ctx, pause)
	}
}

// raced recognises an object that went between the broker's finding it and describing it.
// The broker then crashes with an empty 500, or answers 200 with "not_found" or [] in its place.
func raced(err error) bool {
	shape, misshapen := errors.AsType[*json.UnmarshalTypeError](err)
	return errors.Is(err, errNoReason) || errors.Is(err, errNotAList) || misshapen && shape.Field == ""
}
