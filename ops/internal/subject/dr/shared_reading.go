package dr

import (
	"sync"
	"time"
)

// sharedReading lets many that each need a reading, begun after they asked, share one.
type sharedReading[T any] struct {
	mu    sync.Mutex
	began time.Time
	value T
	err   error
}

func (r *sharedReading[T]) get(read func() (T, error)) (T, error) {
	asked := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.began.After(asked) {
		r.began = time.Now()
		r.value, r.err = read()
	}
	return r.value, r.err
}
