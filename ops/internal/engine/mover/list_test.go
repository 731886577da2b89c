package mover

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren/warren/ops/internal/adapter/amqp"
)

// unload runs a list of so many messages into the model, from the progress that was kept.
func (m *model) unload(ctx context.Context, total int, kept *Progress, unreadable int64) (*List, error) {
	l := &List{
		Length: int64(total), Progress: *kept,
		Keep: func(p Progress) error {
			m.mu.Lock()
			defer m.mu.Unlock()
			*kept, kept.Skipped = p, slices.Clone(p.Skipped)
			return nil
		},
		Read: func(index int64) (*amqp.Message, error) {
			if index == unreadable {
				return nil, errUnreadableList
			}
			return &amqp.Message{Content: amqp.Content{MessageId: strconv.FormatInt(index, 10)}}, nil
		},
	}
	_, err := l.Run(ctx, Job{
		Transform: ToQueue("to"), Budget: NewBudget(DefaultBudget),
		Open: func(context.Context) (Sink, error) { return &modelSink{model: m, closed: make(chan struct{})}, nil },
	})
	return l, err
}

var errUnreadableList = errors.New("the list cannot be read")

func TestAListThatIsCarriedOnSendsEachMessageOnce(t *testing.T) {
	eachSeed(t, func(t *testing.T, r *rand.Rand) {
		total, m, kept := r.IntN(80), newModel(0, -1), Progress{}
		faults := pick(r, nil, []error{ErrUnfit}, []error{amqp.ErrRejected, amqp.ErrClosed, ErrUnfit})
		m.answer = func(n int) (time.Duration, error) {
			delay := time.Duration(n*7%30) * time.Millisecond
			if n < 200 && n%9 == 0 && faults != nil {
				return delay, faults[n/9%len(faults)]
			}
			return delay, nil
		}
		for attempt := 0; ; attempt++ {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(r.IntN(100<<min(attempt, 10)))*time.Millisecond)
			l, err := m.unload(ctx, total, &kept, pick(r, -1, -1, r.Int64N(80)))
			if cancel(); l.Left() != int64(total-len(m.arrived)) || !kept.Exact {
				t.Fatalf("%d of %d have arrived, and the progress is %+v", len(m.arrived), total, kept)
			}
			if err == nil && l.Left() != int64(len(l.Refused)) {
				t.Fatalf("it ended well with %d left, and %d refused", l.Left(), len(l.Refused))
			} else if l.Left() == 0 {
				break
			}
		}
		if faults != nil {
			slices.Sort(m.arrived)
		}
		if !slices.Equal(m.arrived, upTo(total)) {
			t.Fatalf("these arrived: %v", m.arrived)
		}
	})
}

func TestACrashRepeatsAtMostAWindowOfAList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, kept, most := newModel(0, -1), Progress{}, int64(0)
		m.answer = func(n int) (time.Duration, error) {
			most = max(most, int64(n)-kept.Next)
			return time.Millisecond, nil
		}
		if _, err := m.unload(t.Context(), 3*DefaultWindow, &kept, -1); err != nil || most > DefaultWindow {
			t.Fatalf("up to %d were sent beyond the progress that was kept: %v", most, err)
		}
	})
}
