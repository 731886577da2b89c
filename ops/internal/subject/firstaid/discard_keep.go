package firstaid

import (
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/savefile"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// checkMovable blocks on the messages that no mover can take, which a deletion would destroy.
func (d *discard) checkMovable() {
	block := func(summary, remedy string) {
		d.Check(plan.Check{
			ID: "messages-held", Verdict: plan.Block, Final: true, Transient: true, Summary: summary, Remedy: remedy,
			Objects: []plan.Object{plan.About(d.QueueID, "%s", d.holds)},
		})
	}
	if n := d.holds.Held.Value; n > 0 {
		block(text.Count(n, "message")+" being dead-lettered or delayed cannot be moved aside or saved",
			"bind a queue with room to its dead-letter exchange, or wait until the retries are due")
	}
	if n := d.holds.Unacked.Value; n > 0 && d.consumers() == 0 {
		block(text.Count(n, "message")+" that a client has taken and not acknowledged cannot be moved aside or saved",
			"wait for the client, or close its connection; `warren clients` lists it")
	}
}

// moveAside adds the stage that moves the messages to another queue, after declaring it if need be and taking
// the steps first.
func (d *discard) moveAside(name string, first ...plan.Step) error {
	if len(name) > amqp.MaxName {
		return plan.BadInput("--aside has %d bytes, and a queue's name can have %d; choose a shorter one",
			len(name), amqp.MaxName)
	}
	move := transfer.Move{From: d.QueueID, To: cluster.QueueID{Vhost: d.Vhost, Name: name}, Keep: true}
	move.Only, move.Limit = d.Only, d.Limit
	side := d.o.Main()
	// An application's own queue keeps its policies.
	if _, exists := side.Queue(move.To); !exists || strings.HasPrefix(name, steps.AsidePrefix) {
		first = slices.Insert(first, 0, steps.Shelter(plan.Main, move.To))
		side.Snapshot, _ = steps.WithShelter(side.Snapshot, move.To) // the move's checks find the threat too
	}
	var judged plan.Plan
	sheltered := plan.Observation{Now: d.o.Now, Sides: map[plan.Role]plan.Side{plan.Main: side}}
	transfer.Check(&judged, sheltered, plan.Main, move)
	for _, check := range judged.Checks {
		// What a move may leave to the destination's consumers is a loss in a queue that nobody reads.
		if check.ID == "destination-expires" {
			check.Verdict, check.Summary = plan.Block, "The messages would not be safe in "+name
			check.Remedy = "name a queue that does not exist yet, and that no operator policy gives a TTL or an expiry"
		}
		d.Check(check)
	}
	d.Notes = append(d.Notes, judged.Notes...)
	d.Carry(move.Carry(plan.Main, side.Snapshot, side.CompilePolicies()))
	d.Title += ", keeping its messages in " + name
	d.Change(move.To.String(), "", "gains "+messages(d.going))
	d.WayBack = text.Command("warren", "move", name, "--vhost", d.Vhost, "--to-queue", d.Name)
	d.Note("No message is discarded. They take up as much room in %s, so this does not clear an alarm.", name)
	d.Then("Move aside", d.String(), append(first, move.Step(plan.Main).Final())...)
	return nil
}

// keeping is where a purge or a deletion puts the messages first: in a queue, in a file, or nowhere.
type keeping struct {
	aside string
	file  savefile.Target
}

func (k *keeping) keeps() bool { return k.aside != "" || k.file.Path != "" }

func (k *keeping) observe() error {
	switch {
	case k.file.Path == "":
		return nil
	case k.aside != "":
		return plan.BadInput("--aside and --save are two places for the same messages; give one of them")
	}
	return k.file.Observe()
}

// keep adds the stage that takes the messages out of the queue, after the steps first.
func (d *discard) keep(k keeping, first ...plan.Step) error {
	if k.aside == "" {
		d.save(k.file, first...)
	} else if err := d.moveAside(k.aside, first...); err != nil {
		return err
	}
	if d.action != "purge" {
		d.WayBack = "declare and bind the queue again, then " + d.WayBack
	}
	return nil
}

func (d *discard) save(file savefile.Target, first ...plan.Step) {
	step := file.Remove(&d.Plan, d.o, savefile.Removal{Queue: d.QueueID, Only: d.Only, Limit: d.Limit, Drain: d.all()})
	d.Title += ", saving the messages to " + file.Path
	d.Change(file.Path, "", messages(d.going))
	d.Then("Save", d.String(), append(first, step)...)
}
