package tui

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/dr"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

// drScreen reads both clusters by itself, so that it works when the console's own is lost.
type drScreen struct {
	list *views.DR
	// pairs are those last found; they are kept when the cluster that told of them dies.
	pairs    loader[[]actions.Pair]
	pair     int
	statuses loader[[]dr.Status]
	vhost    string
}

func newDRScreen() screen { return &drScreen{list: views.NewDR()} }

func (*drScreen) title() string { return "DR" }

func (s *drScreen) cursor() cursor {
	if status, _ := s.status(); len(status.Links) == 0 {
		return nil
	}
	return s.list
}

func (*drScreen) want(*console) cluster.Want {
	return cluster.Want{Parts: []cluster.Part{cluster.PartRecords}}
}

func (s *drScreen) refresh(c *console) {
	const every = 2 * time.Second
	session, seen := c.session, c.cluster.Snapshot
	s.pairs.poll(c, every, func(context.Context) ([]actions.Pair, error) { return session.Pairs(seen), nil })
	if args := s.pairArgs(); args != nil {
		s.statuses.poll(c, every, func(ctx context.Context) ([]dr.Status, error) { return session.DRStatus(ctx, args) })
	}
	status, _ := s.status()
	s.list.SetRows(status.Links)
}

// pairArgs is nil while no pair is known.
func (s *drScreen) pairArgs() actions.Args {
	if len(s.pairs.value) == 0 {
		return nil
	}
	return s.pairs.value[s.pair%len(s.pairs.value)].Args()
}

// status is that of the vhost on screen, and its place among the pair's.
func (s *drScreen) status() (dr.Status, int) {
	if len(s.statuses.value) == 0 || len(s.pairs.value) == 0 {
		return dr.Status{}, -1
	}
	i := max(slices.IndexFunc(s.statuses.value, func(status dr.Status) bool { return status.Vhost == s.vhost }), 0)
	return s.statuses.value[i], i
}

func (s *drScreen) view(c *console, size views.Size) []views.Line {
	status, at := s.status()
	switch {
	case !s.pairs.loaded:
		return s.pairs.status("Looking for a pair", size.Width)
	case s.pairArgs() == nil:
		return views.DRHelp(c.cluster.Context, c.session.Config().Path, size.Width)
	case at < 0:
		return s.statuses.status("Reading both clusters", size.Width)
	}
	var note views.Line
	if s.statuses.err != nil {
		note = views.Bad.Text("Stale, because " + text.Error(s.statuses.err))
	}
	return s.list.View(status, note, c.now(), size)
}

func (s *drScreen) request(action string) plan.Request {
	args := actions.Args{}
	maps.Copy(args, s.pairArgs())
	if status, at := s.status(); at >= 0 {
		args["vhost"] = []string{status.Vhost}
	}
	return plan.Request{Action: action, Args: args}
}

func (s *drScreen) protect(c *console) {
	request := s.request("dr protect")
	request.Args["queue-pattern"] = []string{".*"}
	if s.pairArgs() == nil {
		request.Args["primary"] = []string{c.session.Target()}
	}
	c.oldForm(request)
}

func (s *drScreen) unprotect(c *console) {
	request := s.request("dr unprotect")
	for _, link := range s.list.Chosen() {
		request.Args["queue"] = append(request.Args["queue"], link.Queue)
	}
	c.oldPlan(request)
}

func (s *drScreen) next(c *console) {
	if _, at := s.status(); at+1 < len(s.statuses.value) {
		s.vhost = s.statuses.value[at+1].Vhost
	} else if s.vhost = ""; len(s.pairs.value) > 1 {
		s.statuses.stop()
		s.pair, s.statuses = s.pair+1, loader[[]dr.Status]{}
	}
	s.refresh(c)
}

// keys hint first at what the pair's state calls for. All of them work in any state, and the plan says why not.
func (s *drScreen) keys(c *console) []key {
	protect := key{keymap.DRProtect, "protect", func() { s.protect(c) }}
	if s.pairArgs() == nil {
		return []key{protect}
	}
	status, at := s.status()
	opens := func(command keymap.Command, hint string, apt bool) key {
		k := key{command, hint, func() { c.oldPlan(s.request("dr " + hint)) }}
		if !apt {
			k.hint = ""
		}
		return k
	}
	promoted := status.Phase == dr.Promoted
	if promoted || !status.Primary.Reachable {
		protect.hint = ""
	}
	keys := []key{
		opens(keymap.DRFailback, "failback", promoted && status.Standby.Reachable), protect, opens(keymap.DRSwitchover, "switchover", !promoted && status.Primary.Reachable),
		opens(keymap.DRFailover, "failover", !promoted), {keymap.DRUnprotect, "", func() { s.unprotect(c) }},
	}
	// The remedy is the worst finding's, of those that no other hint offers.
	for _, check := range status.Checks {
		if check.Fix != nil && !slices.ContainsFunc(keys, func(k key) bool { return "dr "+k.hint == check.Fix.Action && k.command != keymap.DRProtect }) {
			hint := strings.NewReplacer("dr protect", "repair", "dr ", "").Replace(check.Fix.Action)
			keys = append([]key{{keymap.DRRemedy, hint, func() { c.oldPlan(*check.Fix) }}}, keys...)
			break
		}
	}
	if promoted && !c.cluster.Reachable() {
		keys = append(keys, key{keymap.Contexts, "switch cluster", c.openContexts})
	}
	if len(s.statuses.value) > 1 || len(s.pairs.value) > 1 {
		keys = append(keys, key{keymap.DRNext, "next vhost", func() { s.next(c) }})
	}
	if at >= 0 {
		keys = append(keys, key{keymap.Open, "details", func() {
			c.pushText("Vhost "+status.Vhost, func(width int) []views.Line { return views.DRReport(status, c.now(), width) })
		}})
	}
	return keys
}

func (s *drScreen) selection(c *console) selection {
	at := selection{oldSelection: oldSelection{only: true}}
	if status, i := s.status(); i >= 0 {
		at.about = "vhost " + status.Vhost + " on " + status.Primary.Name + " and " + status.Standby.Name
	}
	for _, action := range c.catalogue {
		if !slices.Contains(action.Takes, actions.OnPair) {
			continue
		}
		entry := item{label: action.Name, help: action.Summary, do: func() { c.oldPlan(s.request(action.Name)) }}
		if action.Name == "dr protect" {
			entry.do = func() { s.protect(c) }
		} else if s.pairArgs() == nil {
			entry.do = func() { c.oldForm(s.request(action.Name)) }
		}
		at.items = append(at.items, entry)
	}
	return at
}

func init() { oldScreens["dr status"] = newDRScreen }
