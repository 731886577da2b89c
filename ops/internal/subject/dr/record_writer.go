package dr

import (
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

// recordWriter plans the writes of a pair's record to its two sites.
type recordWriter struct {
	pair  *pair
	draft *draft
	now   time.Time
	by    string
	// stored is what each site will hold after the steps that are planned so far.
	stored map[*site]*pairRecord
}

// next is the record in force, to be changed and given to write.
func (w *recordWriter) next(phase Phase) pairRecord {
	r := w.pair.record
	r.Version, r.Vhost, r.Phase = recordVersion, w.pair.vhost, phase
	r.Since, r.By, r.Token = w.now.UTC(), w.by, w.draft.guard.Token
	r.Primary, r.Standby = r.Primary.updated(w.pair.primary), r.Standby.updated(w.pair.standby)
	for _, stored := range w.stored {
		if stored != nil {
			r.Serial = max(r.Serial, stored.Serial)
		}
	}
	if r.Serial++; phase == Protected && (w.pair.record.Phase == "" || w.pair.record.Phase == Promoted) {
		r.Began = r.Serial
	}
	r.Emptied = r.Emptied && phase == Promoted
	r.Queues = slices.Clone(r.Queues)
	return r
}

func (r recordedSite) updated(s *site) recordedSite {
	if !s.Reachable() && r.Name != "" {
		return r
	}
	urls := slice.Map(s.Endpoints, func(e cluster.Endpoint) string { return e.URL })
	if s.Kube != "" { // the pods' URLs lead nowhere by themselves
		urls = []string{s.Kube}
	}
	size := s.Overview.MaxMessageSize.Or(r.MaxMessageSize)
	return recordedSite{s.ClusterID, s.Context, urls, s.User, s.NodeNames(), r.Upstream, size}
}

// adopting is next with the queues and users of the operator's shovels, which a promotion removes.
func (w *recordWriter) adopting(phase Phase) pairRecord {
	p, r := w.pair, w.next(phase)
	r.LinkUsers = slice.Distinct(r.LinkUsers, p.users(p.primary).onlyForLinks())
	for _, l := range p.links {
		if l.fills == "" || r.has(l.queue()) {
			continue
		}
		q := protected{Name: l.queue(), Mode: l.mode}
		if l.source.Name != l.queue() && !p.primary.Has(cluster.PartQueues) {
			q.Mode = "" // its source may have been a tap
		}
		r.Queues = append(r.Queues, q)
	}
	return r
}

// promoted is the record after a failover.
func (w *recordWriter) promoted() pairRecord {
	r := w.adopting(Promoted)
	r.Primary, r.Standby, r.Users = r.Standby, r.Primary, w.pair.applications()
	r.Interrupted = slice.Distinct(r.Interrupted, w.pair.interrupted())
	return r
}

// differs reports whether either site's record says anything but r does.
func (w *recordWriter) differs(r pairRecord) bool {
	gist := func(r pairRecord) pairRecord {
		r.Version, r.Serial, r.Token, r.Since, r.By, r.LinkUsers, r.Emptied = 0, 0, "", time.Time{}, "", nil, false
		r.Primary = recordedSite{ID: r.Primary.ID, Nodes: r.Primary.Nodes, Upstream: r.Primary.Upstream}
		r.Standby = recordedSite{ID: r.Standby.ID, Nodes: r.Standby.Nodes}
		return r
	}
	return slices.ContainsFunc(w.pair.sites(), func(s *site) bool {
		r.Role = s.role
		return w.stored[s] == nil || !sameJSON(gist(*w.stored[s]), gist(r))
	})
}

// write stores r on a site, which has role in it.
func (w *recordWriter) write(on *site, role plan.Role, r pairRecord) plan.Step {
	r.Role = role
	return w.replace(on, &r, fmt.Sprintf("Record on %s that it is the %s (%s)", on, role, r.Phase))
}

func (w *recordWriter) replace(on *site, r *pairRecord, summary string) plan.Step {
	undo := on.step(putRecord{w.draft.guard, w.stored[on]}, "Restore the record on %s", on)
	w.stored[on] = r
	return plan.NewStep(on.role, summary, putRecord{w.draft.guard, r}).UndoneBy(undo)
}

// writeBoth starts with the standby, whose record is the one that outlives a disaster.
func (w *recordWriter) writeBoth(title string, r pairRecord) {
	w.draft.then(title, w.write(w.pair.standby, plan.Standby, r), w.write(w.pair.primary, plan.Primary, r))
}

// writePromotion tells a site that lacks r of its new role, for a plan that must go on even if that fails.
func (w *recordWriter) writePromotion(on *site, role plan.Role, r pairRecord) {
	title := "Record the new roles"
	if role == plan.Standby {
		title = "Tell " + on.Context + " of its new role"
	}
	if pairRecords.In(on.Snapshot, r.Vhost).Fault != nil {
		w.draft.Note("%s cannot record its new role. Once its record is corrected or deleted, "+
			"run `warren dr failover` again, before any other dr command.", on)
	} else if old := w.stored[on]; old == nil || old.Serial < r.Serial {
		w.draft.then(title, w.write(on, role, r).Optional())
	}
}
