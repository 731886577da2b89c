package firstaid

import (
	"github.com/warren/warren/ops/internal/subject/savefile"
	"github.com/warren/warren/ops/plan"
)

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
