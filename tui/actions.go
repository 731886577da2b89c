package tui

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// selectionKeys are those of the selection's links, and of the commands that have a key for its kind.
// Enter comes first. A look's key is a minor one, whose hint may be left out, unless the selection calls for it.
func (c *console) selectionKeys(at selection) (keys, minor []key) {
	for _, link := range at.links {
		if k := (key{keymap.Command(link.Key), link.Label, func() { c.follow(link) }}); link.Key != "" {
			if link.Quiet || link.Unavailable != "" {
				k.hint = ""
			}
			keys = append(keys, k)
		}
	}
	top, _ := c.top().(*reading)
	linked := len(keys)
	for _, spec := range c.catalogue {
		showing := top != nil && top.request.Action == spec.Name
		switch k := (key{keymap.Command(spec.Key), spec.Hint, func() { c.apply(spec, at.at) }}); {
		case spec.Key == "", !slices.Contains(spec.Takes, at.at.Kind), showing:
		case !spec.MayPlan:
			keys = append(keys, k)
		case spec.Likely != nil && spec.Likely(c.cluster.Snapshot, at.at):
			keys = slices.Insert(keys, linked, k)
		default:
			minor = append(minor, k)
		}
	}
	if i := slices.IndexFunc(keys, func(k key) bool { return k.command == keymap.Open }); i > 0 {
		keys = slices.Insert(keys, 0, keys[i])
	}
	return keys, minor
}

func (c *console) follow(link resource.Link) {
	switch top, _ := c.top().(*reading); {
	case link.Unavailable != "":
		c.say(text.Warn.Text("Unavailable: " + link.Unavailable))
	case !link.At.IsZero():
		c.goToMoment(link.At)
	case link.Choices != nil:
		c.openDialog(&menu{title: cmp.Or(link.Help, link.Label), items: slice.Map(link.Choices, c.linkItem)})
	case link.Report != nil && top != nil:
		top.open(c, func(now selection) *resource.Report {
			i := slices.IndexFunc(now.links, func(l resource.Link) bool { return l.Label == link.Label && l.Report != nil })
			if i < 0 {
				return link.Report()
			}
			return now.links[i].Report()
		})
	case link.Draft != nil:
		c.editing = &editing{life: c.life, draft: link.Draft, request: link.Request}
	case link.Planned && top != nil:
		top.planLook(c, link.Request)
	case link.Ask:
		c.openForm(link.Request, link.InPlace)
	default:
		c.open(link.Request, link.InPlace)
	}
}

// open opens an action's plan, or a list or report, or first its form if an argument is missing.
func (c *console) open(request plan.Request, inPlace bool) {
	switch spec, _ := actions.Find(request.Action); {
	case spec.Incomplete(request.Args):
		c.openForm(request, inPlace)
	case spec.Writes:
		c.openPlan(request)
	default:
		c.show(request, inPlace)
	}
}

// apply opens a command for some things of one kind: once if it can take them all, else once for each.
func (c *console) apply(spec command.Spec, refs ...resource.Ref) {
	if each := spec.For(refs...); len(each) > 1 && spec.Writes {
		c.askForEach(spec, each)
	} else {
		c.open(plan.Request{Action: spec.Name, Args: each[0]}, false)
	}
}

func (c *console) linkItem(link resource.Link) item {
	spec, _ := actions.Find(link.Request.Action)
	return item{
		label: link.Label, help: cmp.Or(link.Help, spec.Summary), unavailable: link.Unavailable,
		do: func() { c.follow(link) },
	}
}

// openActions lists what fits the selection, the likeliest first. What cannot apply comes last, with its reason.
func (c *console) openActions() {
	at := c.top().selection(c)
	if at.offer != nil {
		links := slice.Filter(at.links, func(l resource.Link) bool { return l.Key != resource.Open })
		c.offer("Actions for "+at.offer.For, slice.Map(links, c.linkItem))
		return
	}
	var items, quiet, looks []item
	var linked []string
	for _, link := range at.links {
		if spec, _ := actions.Find(link.Request.Action); spec.Writes && link.Quiet {
			quiet, linked = append(quiet, c.linkItem(link)), append(linked, link.Label)
		} else if spec.Writes || link.Choices != nil {
			items, linked = append(items, c.linkItem(link)), append(linked, link.Label)
		} else if link.Key != resource.Open {
			looks = append(looks, c.linkItem(link))
		}
	}
	refs := at.chosen
	commands := c.commandItems(refs, linked)
	if len(commands) == 0 {
		refs = []resource.Ref{at.within}
		commands = c.commandItems(refs, linked)
	}
	if len(commands) == 0 {
		refs = at.chosen
	}
	c.offer("Actions for "+cmp.Or(describe(refs), c.cluster.Context), slices.Concat(items, quiet, commands, looks))
}

func (c *console) offer(title string, items []item) {
	if len(items) == 0 {
		c.say(text.Dim.Text("There are no actions here."))
		return
	}
	slices.SortStableFunc(items, func(a, b item) int { return min(len(a.unavailable), 1) - min(len(b.unavailable), 1) })
	c.openDialog(&menu{title: title, items: items})
}

// commandItems are the catalogue's commands for some things, of which the first gives the kind.
func (c *console) commandItems(refs []resource.Ref, except []string) (items []item) {
	if len(refs) == 0 {
		return nil
	}
	first, ranks := refs[0], map[string]int{}
	refs = slice.Filter(refs, func(ref resource.Ref) bool { return ref.Kind == first.Kind })
	for _, spec := range c.catalogue {
		rank, offered := spec.Rank(c.cluster.Snapshot, first)
		if !offered || spec.Key == resource.Open || slices.Contains(except, spec.Name) {
			continue
		}
		entry := item{label: spec.Name, help: spec.Summary, do: func() { c.apply(spec, refs...) }}
		entry.unavailable = spec.UnavailableFor(c.cluster.Snapshot, refs)
		if rank == 0 && spec.MayPlan { // look before acting
			rank--
		}
		items, ranks[spec.Name] = append(items, entry), rank
	}
	slices.SortStableFunc(items, func(a, b item) int { return ranks[a.label] - ranks[b.label] })
	return append(items, c.ownItems(refs)...)
}

// ownItems are the user's own commands for some things of one kind.
func (c *console) ownItems(refs []resource.Ref) (items []item) {
	for _, own := range c.session.OwnCommands(refs) {
		entry := item{label: own.Name, help: own.Summary, do: func() {
			if len(own.Each) > 1 {
				c.runEach(own.Action, own.Each)
			} else {
				c.open(plan.Request{Action: own.Action, Args: own.Each[0]}, false)
			}
		}}
		if c.session.Recorded() {
			entry.unavailable = "this is a recording"
		} else if c.session.ReadOnly() {
			entry.unavailable = "read-only mode is on"
		}
		items = append(items, entry)
	}
	return items
}

func describe(refs []resource.Ref) string {
	if len(refs) > 3 || len(refs) > 1 && refs[0].Vhost != "" {
		return text.Count(len(refs), fmt.Sprint("marked ", cmp.Or(refs[0].Kind, "row")))
	}
	return text.List(slice.Map(refs, resource.Ref.String), 3)
}
