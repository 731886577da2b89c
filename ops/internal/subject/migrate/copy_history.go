package migrate

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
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

// copyHistory is a copyRecord, ready for looking things up.
type copyHistory struct {
	// recorded is false when there is no record, as for a migration that an earlier warren began.
	recorded, oneVhost bool
	copied, own        map[string]bool
}

// readHistory blocks the plan if the record cannot be read.
func (c *copier) readHistory() {
	r := copiedRecords.In(c.old.Snapshot, c.m.key())
	if r.Fault != nil {
		c.Check(plan.UnreadableRecord(r.Fault))
	}
	if c.oneVhost = c.m.From.Vhost != ""; r.Value.Started.Equal(c.m.Started) {
		c.recorded, c.copied, c.own = r.Readable, slice.Set(r.Value.Copied), slice.Set(r.Value.Own)
	}
}

// fingerprint is the same for a part of a topology and for its copy. A policy that is changed gets another.
func (h copyHistory) fingerprint(part any) string {
	o, text := describe(part), ""
	if policy, ok := part.(cluster.Policy); ok {
		text = fmt.Sprint(policy.Pattern, policy.Priority, policy.ApplyTo, policy.Definition.Words())
	}
	if h.oneVhost {
		if o.Vhost = ""; o.Detail == "vhost" {
			o.Name = ""
		}
	}
	sum := sha256.Sum256([]byte(strings.Join([]string{o.Vhost, o.Name, o.Detail, text}, "\x00")))
	return base64.RawURLEncoding.EncodeToString(sum[:6])
}

func (h copyHistory) fingerprints(t topology) map[string]bool {
	return slice.Set(slice.Map(t.parts(), h.fingerprint))
}

func (h copyHistory) isOwn(part any) bool     { return h.own[h.fingerprint(part)] }
func (h copyHistory) wasCopied(part any) bool { return h.copied[h.fingerprint(part)] }
func (h copyHistory) isNew(part any) bool     { return !h.isOwn(part) && !h.wasCopied(part) }

// remember gives the step, if one is needed, that records what is wanted as copied.
func (c *copier) remember() []plan.Step {
	now, had, own := c.fingerprints(c.wanted), c.fingerprints(c.there), maps.Clone(c.own)
	if c.m.Phase == Preparing && !c.recorded {
		own = maps.Clone(had)
		maps.DeleteFunc(own, func(print string, _ bool) bool { return now[print] })
	}
	for print := range c.copied {
		if had[print] {
			now[print] = true
		}
	}
	maps.DeleteFunc(now, func(print string, _ bool) bool { return own[print] })
	if c.recorded && maps.Equal(now, c.copied) {
		return nil
	}
	kept := copyRecord{c.m.From, c.m.Started, slice.Keys(now), slice.Keys(own)}
	return withoutUndo(record.Set(plan.Main, "Record what has been copied", c.old.Snapshot, copiedRecords,
		c.m.key(), &kept))
}
