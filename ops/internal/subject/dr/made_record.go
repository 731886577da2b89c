package dr

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"
	"sync"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// madeRecords say, by vhost, what warren has copied to the cluster that holds them. It changes and removes no more.
var madeRecords = cluster.NewRecordKind[madeRecord]("dr-made", 1, "what warren has copied to a standby", nil)

type madeRecord struct {
	// Fingerprints are set apart by spaces, at nine bytes an object, since every warren reads every record.
	Fingerprints string `json:"fingerprints"`
}

func (r madeRecord) set() map[string]bool { return slice.Set(strings.Fields(r.Fingerprints)) }

// fingerprint covers an object's settings too, so that a copy which an operator has edited is the operator's.
func fingerprint(object any) string {
	var fields []any
	table := func(t cluster.Table) cluster.Table {
		if len(t) == 0 {
			return nil
		}
		return t
	}
	switch o := object.(type) {
	case cluster.Exchange:
		fields = []any{"exchange", o.Name, o.Type, table(o.Arguments)}
	case cluster.Binding:
		fields = []any{"binding", o.Source, o.DestinationType, o.Destination, o.RoutingKey, table(o.Arguments)}
	case cluster.Policy:
		fields = []any{"policy", o.Name, o.Pattern, cmp.Or(o.ApplyTo, "all"), o.Priority, o.Definition}
	case cluster.User:
		fields = []any{"user", o.Name}
	case cluster.Permission:
		fields = []any{"permission", o.User, o.Configure, o.Write, o.Read}
	case cluster.TopicPermission:
		fields = []any{"topic permission", o.User, o.Exchange, o.Write, o.Read}
	}
	sum := sha256.Sum256([]byte(encoded(fields)))
	return base64.RawURLEncoding.EncodeToString(sum[:6])
}

func fingerprints[T any](objects []T) []string {
	return slice.Map(objects, func(object T) string { return fingerprint(object) })
}

func (s *site) isCopy(object any) bool { return s.made[fingerprint(object)] }

func (s *site) topologyFingerprints() []string {
	policies := slice.Filter(s.policiesExcept(prefix), func(p cluster.Policy) bool { return !p.Operator })
	return slices.Concat(fingerprints(s.exchanges()), fingerprints(s.allBindings()), fingerprints(policies))
}

// present has the fingerprints of all that the site has, and that warren could have copied.
func (s *site) present() map[string]bool {
	rights, topics := s.rights()
	return slice.Set(slices.Concat(
		s.topologyFingerprints(), fingerprints(s.Users), fingerprints(rights), fingerprints(topics)))
}

// plannedCopies are the fingerprints of what a plan makes on the standby, and of what it removes there.
type plannedCopies struct {
	made, removed []string
	// notedAfter is the number of stages that do not wait for the note.
	notedAfter int
}

func (d *draft) makes(object any)   { d.copies.made = append(d.copies.made, fingerprint(object)) }
func (d *draft) removes(object any) { d.copies.removed = append(d.copies.removed, fingerprint(object)) }

// adopt takes the standby's topology for copies where the primary has the same, or was once given it. That
// is for a standby of which nothing was noted: a former primary, or one that a warren without notes has set up.
func (p *planner) adopt() {
	original := slice.Set(p.primary.topologyFingerprints())
	adopted := slice.Filter(p.standby.topologyFingerprints(), func(f string) bool {
		return (original[f] || p.primary.made[f]) && !p.standby.made[f]
	})
	for _, f := range adopted {
		p.standby.made[f], p.copies.made = true, append(p.copies.made, f)
	}
	if len(adopted) > 0 {
		p.Note("The exchanges, bindings and policies that %s shares with %s (%s) count as warren's copies from now on, "+
			"and go when those of %s do.", p.standby, p.primary, text.Number(len(adopted)), p.primary)
	}
}

// noteCopies has the plan note what it makes before it does, so that no crash leaves a copy unknown.
func (p *planner) noteCopies() {
	if len(p.copies.made)+len(p.copies.removed) == 0 {
		return
	}
	there, making := p.standby, slice.Set(p.copies.made)
	noted, present := madeRecords.In(there.Snapshot, p.vhost).Value.set(), there.present()
	add := func(made []string) plan.Step {
		return there.step(noteMade{Vhost: p.vhost, Made: made}, "Note on %s what warren copies to it", there)
	}
	drop := func(gone []string) plan.Step {
		return there.step(noteMade{Vhost: p.vhost, Gone: gone}, "Forget the copies that %s no longer has", there).Optional()
	}
	if made := slice.Filter(slice.Keys(making), func(f string) bool { return !noted[f] }); len(made) > 0 {
		p.insertSingle(p.copies.notedAfter, add(made).UndoneBy(drop(made)))
	}
	lost := slice.Filter(slice.Keys(noted), func(f string) bool { return !present[f] })
	gone := slice.Filter(slice.Distinct(p.copies.removed, lost), func(f string) bool { return !making[f] })
	if len(gone) > 0 {
		p.single(drop(gone).UndoneBy(add(gone)))
	}
}

// noteMade adds fingerprints to a cluster's record, and takes out those of Gone whose objects are seen to be.
type noteMade struct {
	Vhost string   `json:"vhost"`
	Made  []string `json:"made,omitempty"`
	Gone  []string `json:"gone,omitempty"`
}

func (noteMade) Kind() string { return "dr-note-made" }

func (s noteMade) Run(ctx context.Context, env *run.Env) error {
	var present map[string]bool
	if len(s.Gone) > 0 {
		parts := []cluster.Part{cluster.PartExchanges, cluster.PartBindings, cluster.PartPolicies, cluster.PartUsers}
		now, err := steps.Observe(ctx, env.Conn, s.Vhost, parts...)
		if err != nil {
			return err
		}
		present = newSite(plan.Side{Snapshot: now}, env.Role(), s.Vhost).present()
	}
	turn := run.Shared(env, "dr made", func() *sync.Mutex { return &sync.Mutex{} }) // lanes note their users side by side
	turn.Lock()
	defer turn.Unlock()
	stored, err := record.Read(ctx, env.Broker, madeRecords, s.Vhost)
	if err != nil {
		return err
	}
	if next := s.applied(stored.Value, present); next.Fingerprints != "" {
		return record.Write(ctx, env.Broker, madeRecords, s.Vhost, next)
	}
	return record.Delete(ctx, env.Broker, madeRecords, s.Vhost)
}

func (s noteMade) applied(r madeRecord, present map[string]bool) madeRecord {
	gone, all := slice.Set(s.Gone), slice.Distinct(strings.Fields(r.Fingerprints), s.Made)
	return madeRecord{strings.Join(slice.Filter(all, func(f string) bool { return !gone[f] || present[f] }), " ")}
}
