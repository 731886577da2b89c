package actions

import (
	"context"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/dr"
	"github.com/warren/warren/ops/plan"
)

// DRStatus judges the pair that args name, as PairParams do: in one vhost, or in each that it has.
func (s *Session) DRStatus(ctx context.Context, args Args) ([]dr.Status, error) {
	pair, err := s.findPair(ctx, args)
	if err != nil {
		return nil, err
	}
	o, err := s.readPair(ctx, pair, false)
	if err != nil {
		return nil, err
	}
	vhosts := dr.Vhosts(o)
	if args.Text("vhost") != "" || len(vhosts) == 0 {
		vhost, err := chooseVhost(o, args)
		if vhosts = []string{vhost}; err != nil {
			return nil, err
		}
	}
	statuses := make([]dr.Status, len(vhosts))
	for i, vhost := range vhosts {
		within, err := s.extendPair(ctx, dr.Orient(o, vhost), cluster.Want{Parts: dr.VhostParts(), Vhost: vhost}, false)
		if err != nil {
			return nil, err
		}
		statuses[i] = dr.Assess(within, vhost, s.histories(ctx, within.Sides[plan.Primary], vhost))
	}
	return statuses, nil
}

// histories is nil when they cannot be read, and the flow of the links is then unknown.
func (s *Session) histories(ctx context.Context, primary plan.Side, vhost string) map[string]cluster.History {
	conn, err := s.conn(primary.Target)
	if err != nil || !primary.Has(cluster.PartBacklog) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, impairedLimit)
	defer cancel()
	histories, err := conn.Broker.Histories(ctx, vhost)
	if err != nil {
		return nil
	}
	return histories
}
