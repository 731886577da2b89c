package migrate

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/plan"
)

// copyRecord is the record of what a migration has copied. It tells what was added to one side
// since, which is carried over, from what was removed from the other on purpose, which is not.
type copyRecord struct {
	From    Place     `json:"from,omitzero"`
	Started time.Time `json:"started"`
	// Copied and Own are fingerprints. Own are of what the new side had before.
	Copied []string `json:"copied,omitempty"`
	Own    []string `json:"own,omitempty"`
}

var copiedRecords = cluster.NewRecordKind[copyRecord]("copied", 1, "what a migration has copied", nil)

// memory is a copyRecord, ready for looking things up.
type memory struct {
	m Migration
	// kept is false when there is no record, as for a migration that an earlier warren began.
	kept        bool
	copied, own map[string]bool
}

// memory blocks the plan if the record cannot be read.
func (p *planner) memory() memory {
	r := copiedRecords.In(p.old.Snapshot, p.m.key())
	if r.Fault != nil {
		p.Check(plan.UnreadableRecord(r.Fault))
	}
	if !r.Value.Started.Equal(p.m.Started) {
		return memory{m: p.m}
	}
	return memory{p.m, r.Readable, setOf(r.Value.Copied), setOf(r.Value.Own)}
}

func setOf(items []string) map[string]bool {
	set := make(map[string]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

// fingerprint is the same for a part of a topology and for its copy. A policy that is changed gets another.
func (mem memory) fingerprint(part any) string {
	o, text := describe(part), ""
	if policy, ok := part.(cluster.Policy); ok {
		text = fmt.Sprint(policy.Pattern, policy.Priority, policy.ApplyTo, policy.Definition.Words())
	}
	if mem.m.From.Vhost != "" {
		if o.Vhost = ""; o.Detail == "vhost" {
			o.Name = ""
		}
	}
	sum := sha256.Sum256([]byte(strings.Join([]string{o.Vhost, o.Name, o.Detail, text}, "\x00")))
	return base64.RawURLEncoding.EncodeToString(sum[:6])
}

func (mem memory) fingerprints(t topology) map[string]bool {
	set := map[string]bool{}
	t.keep(func(part any) bool { set[mem.fingerprint(part)] = true; return false })
	return set
}

func (mem memory) isOwn(part any) bool     { return mem.own[mem.fingerprint(part)] }
func (mem memory) wasCopied(part any) bool { return mem.copied[mem.fingerprint(part)] }
func (mem memory) isNew(part any) bool     { return !mem.isOwn(part) && !mem.wasCopied(part) }

// remember gives the step, if one is needed, that records wanted as copied to a side that had there.
func (p *planner) remember(mem memory, wanted, there topology) []plan.Step {
	now, had, own := mem.fingerprints(wanted), mem.fingerprints(there), maps.Clone(mem.own)
	if p.m.Phase == Preparing && !mem.kept {
		own = maps.Clone(had)
		maps.DeleteFunc(own, func(print string, _ bool) bool { return now[print] })
	}
	for print := range mem.copied {
		if had[print] {
			now[print] = true
		}
	}
	maps.DeleteFunc(now, func(print string, _ bool) bool { return own[print] })
	if mem.kept && maps.Equal(now, mem.copied) {
		return nil
	}
	kept := copyRecord{p.m.From, p.m.Started, slices.Sorted(maps.Keys(now)), slices.Sorted(maps.Keys(own))}
	return bare(record.Set(plan.Main, "Record what has been copied", p.old.Snapshot, copiedRecords, p.m.key(), &kept))
}
