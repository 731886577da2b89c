package migrate

import (
	"context"
	"slices"
	"sync"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
)

// Messages and bindings stay with their only readers. In a queue that nobody
// reads yet they could expire, or be pushed out by a length limit.

func (g QueueFigures) hasReaders() bool { return g.Consumers.Value > 0 || g.polled }

// findStaying marks the queues being left whose messages and bindings may not go yet, and the queues that
// could expire once they have.
func (s *Status) findStaying(leaving, arriving *cluster.Snapshot) {
	unread := map[string]bool{} // vhosts in which some queue has its readers only on the side being left
	for _, pair := range s.Queues {
		if from, to := s.Ends(pair); from.hasReaders() && !to.hasReaders() {
			unread[from.Vhost] = true
		}
	}
	// So has a vhost whose clients read queues of their own, which do not move.
	from, _ := s.direction()
	for _, c := range leaving.Consumers {
		q, ok := leaving.Queue(c.Queue)
		if ok && !s.ofQueue() && from.has(c.Queue) && s.treatmentOf(q) == leaveBehind && !c.Own() {
			unread[q.Vhost] = true
		}
	}
	there, here := sync.OnceValue(arriving.CompilePolicies), sync.OnceValue(leaving.CompilePolicies)
	for i := range s.Queues {
		from, to := &s.Queues[i].Old, &s.Queues[i].New
		if s.Back() {
			from, to = to, from
		}
		if to.hasReaders() || from.Ready == cluster.Known[int64](0) && !s.ofQueue() {
			continue
		}
		from.stays = from.hasReaders()
		if q, ok := leaving.Queue(from.QueueID); ok && !from.stays && unread[q.Vhost] { // a retry queue feeds one of those
			from.stays = here().Settings(q).DeadLetterExchange.Known
		}
		if q, ok := arriving.Queue(to.QueueID); ok {
			to.expires = there().Settings(q).Expires.Known
		}
	}
}

// ReadersArrived reports whether every queue that is read on the side being left is read on the other too.
func (s *Status) ReadersArrived() bool {
	return s.Problem == "" && !slices.ContainsFunc(s.Queues, func(pair QueuePair) bool {
		from, to := s.Ends(pair)
		return from.hasReaders() && !to.hasReaders()
	})
}

// renew gives a queue that expires when unused its whole time again, as the queue that it replaces had
// when its last client left.
func renew(ctx context.Context, conn *run.Conn, id cluster.QueueID) error {
	endpoint, err := conn.AMQP(ctx, id.Vhost)
	if err != nil {
		return err
	}
	return endpoint.Renew(ctx, id.Name)
}
