package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type Verdict string

// A check that cannot be decided blocks.
const (
	Pass  Verdict = "pass"
	Warn  Verdict = "warn"
	Block Verdict = "block"
)

// Check is one judgement of a plan. Its ID is stable, since scripts accept blocks by it.
type Check struct {
	ID      string   `json:"id"`
	Verdict Verdict  `json:"verdict"`
	Summary string   `json:"summary"`
	Objects []Object `json:"objects,omitempty"`
	Remedy  string   `json:"remedy,omitempty"`
	// Final marks a block that nobody can accept.
	Final bool `json:"final,omitzero"`
	// Transient marks a block that waiting may clear.
	Transient bool `json:"transient,omitzero"`
	// Fix is an action that would clear the check; a dialog offers to open it.
	Fix *Request `json:"fix,omitempty"`
	// FixLabel is the dialog's word for Fix, where the action's name would not do.
	FixLabel string `json:"-"`
	// SaveFirst is another such action, which keeps the messages in a file.
	SaveFirst *Request `json:"save_first,omitempty"`
}

// Object is a queue, or something else with a name, that a check is about.
type Object struct {
	Vhost  string `json:"vhost,omitempty"`
	Name   string `json:"name"`
	Detail string `json:"detail,omitempty"`
}

// Request names an action of the catalogue and its arguments.
type Request struct {
	Action string              `json:"action"`
	Args   map[string][]string `json:"args,omitempty"`
}

// Acceptance overrides one block, for the objects listed.
type Acceptance struct {
	Check   string   `json:"check"`
	Objects []Object `json:"objects,omitempty"`
	Reason  string   `json:"reason,omitempty"`
}

func About(id cluster.QueueID, format string, args ...any) Object {
	return Object{Vhost: id.Vhost, Name: id.Name, Detail: fmt.Sprintf(format, args...)}
}

// Named makes Objects of things outside any vhost, such as users and topics.
func Named(names []string) []Object {
	return slice.Map(names, func(name string) Object { return Object{Name: name} })
}

func (o Object) String() string { return cluster.Subject{Vhost: o.Vhost, Name: o.Name}.Path() }

func (o Object) key() Object { return Object{Vhost: o.Vhost, Name: o.Name} }

// Check appends checks, keeping the worst first.
func (p *Plan) Check(checks ...Check) {
	p.Checks = append(p.Checks, checks...)
	order := []Verdict{Block, Warn, Pass}
	slices.SortStableFunc(p.Checks, func(a, b Check) int {
		return cmp.Compare(slices.Index(order, a.Verdict), slices.Index(order, b.Verdict))
	})
}

// Brief is the summary with its first few objects, for an error.
func (c Check) Brief() string {
	if len(c.Objects) == 0 {
		return c.Summary
	}
	return c.Summary + " (" + text.List(slice.Map(c.Objects, Object.String), 3) + ")"
}

func (p *Plan) Pass(id, format string, args ...any) {
	p.Check(Check{ID: id, Verdict: Pass, Summary: fmt.Sprintf(format, args...)})
}

// Flag appends a check about objects, if there are any, and reports whether it did.
func (p *Plan) Flag(check Check, objects []Object) bool {
	if check.Objects = objects; len(objects) > 0 {
		p.Check(check)
	}
	return len(objects) > 0
}

// Refuse appends a block that nobody can accept.
func (p *Plan) Refuse(id, remedy, format string, args ...any) {
	p.Check(Check{ID: id, Verdict: Block, Final: true, Summary: fmt.Sprintf(format, args...), Remedy: remedy})
}

// Block appends a block that can be accepted.
func (p *Plan) Block(id, remedy, format string, args ...any) {
	p.Check(Check{ID: id, Verdict: Block, Summary: fmt.Sprintf(format, args...), Remedy: remedy})
}

func (p *Plan) Warn(id, remedy, format string, args ...any) {
	p.Check(Check{ID: id, Verdict: Warn, Summary: fmt.Sprintf(format, args...), Remedy: remedy})
}

// Blocks lists the blocks that stand, each with only its objects that were not accepted.
func (p *Plan) Blocks() []Check {
	var standing []Check
	for _, check := range p.Checks {
		if check.Verdict != Block {
			continue
		}
		accepted, _ := p.AcceptedFor(check.ID)
		// What was accepted for some objects does not lift a block that is about none.
		covers := func(a Acceptance) bool { return a.Check == check.ID && (len(check.Objects) > 0 || len(a.Objects) == 0) }
		if !check.Final && slices.ContainsFunc(p.Accepted, covers) {
			check.Objects = slices.DeleteFunc(slices.Clone(check.Objects), func(o Object) bool { return accepted[o.key()] })
			if len(check.Objects) == 0 {
				continue
			}
		}
		standing = append(standing, check)
	}
	return standing
}

func (p *Plan) Blocked() bool { return len(p.Blocks()) > 0 }

// AcceptedFor returns the objects, without their Detail, for which a check was
// accepted, and whether it was accepted at all.
func (p *Plan) AcceptedFor(id string) (objects map[Object]bool, accepted bool) {
	objects = map[Object]bool{}
	for _, a := range p.Accepted {
		if a.Check == id {
			accepted = true
			for _, o := range a.Objects {
				objects[o.key()] = true
			}
		}
	}
	return objects, accepted
}

// Accept overrides a block, given as CHECK_ID or CHECK_ID=VHOST/NAME. To accept
// what does not block changes nothing, so that a script can be repeated.
func (p *Plan) Accept(spec, reason string) error {
	id, only, narrowed := strings.Cut(spec, "=")
	for _, check := range p.Checks {
		if check.ID != id || check.Verdict != Block {
			continue
		}
		if check.Final {
			return fmt.Errorf("the check %s cannot be accepted", id)
		}
		acceptance := Acceptance{Check: id, Reason: reason}
		for _, o := range check.Objects {
			if !narrowed || only == o.String() || only == o.Vhost+"/"+o.Name {
				acceptance.Objects = append(acceptance.Objects, o.key())
			}
		}
		if !narrowed || len(acceptance.Objects) > 0 {
			p.Accepted = append(p.Accepted, acceptance)
		}
	}
	return nil
}

// AdministratorCure is the remedy for a right that the user lacks.
const AdministratorCure = "connect as a user with the administrator tag; on a shared plan only the provider has one"

// Require blocks the plan for each part that could not be read, and reports whether all were.
func (p *Plan) Require(s *cluster.Snapshot, parts ...cluster.Part) bool {
	var missing []string
	var reading cluster.Reading
	for _, part := range parts {
		if !s.Has(part) {
			missing, reading = append(missing, string(part)), s.Readings[part]
		}
	}
	if len(missing) == 0 {
		return true
	}
	remedy := "try again when the cluster answers"
	if reading.Denied {
		remedy = AdministratorCure
	} else if reading.NoStatistics {
		remedy = text.LowerFirst(strings.TrimSuffix(cluster.StatisticsCure, "."))
	} else if s.Stored {
		remedy = "plan it on the cluster as it is now"
	}
	p.Check(Check{
		ID: "not-observed", Verdict: Block, Final: true, Remedy: remedy,
		Transient: !reading.Denied && !reading.NoStatistics,
		Summary: fmt.Sprintf("The %s of %s could not be read: %s", text.List(missing, 9), s.Context,
			cmp.Or(reading.Error, "not recorded")),
	})
	return false
}

// CheckUnreadableRecord is the id of the block for a record that is damaged or newer.
const CheckUnreadableRecord = "unreadable-record"

// UnreadableRecord is the block for a plan that depends on such a record. A planner
// may instead return the fault as its error, which the catalogue turns into this.
func UnreadableRecord(fault *cluster.RecordFault) Check {
	return Check{
		ID: CheckUnreadableRecord, Verdict: Block, Final: true, Summary: fault.Summary(), Remedy: fault.Remedy(),
		Objects: []Object{{Name: fault.Name}},
	}
}
