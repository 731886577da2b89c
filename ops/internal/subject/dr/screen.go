package dr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// readForScreen shows one vhost. It reads both clusters itself, so that it works when the console's own is lost.
func (r *statusRequest) readForScreen(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	_, unread := env.Look(ctx, cluster.Want{Parts: []cluster.Part{cluster.PartRecords}})
	pair, pairs := r.pairName, knownPairs(env.Clusters, env.Watched.Snapshot)
	switch _, pending := errors.AsType[catalogue.Pending](unread); {
	case pair != pairName{}:
		if err := pair.resolve(ctx, env.Clusters); err != nil {
			return nil, err
		}
	case len(pairs) > 0:
		pair = pairs[0]
	case pending && env.Watched.Reachable():
		return nil, unread
	default:
		return noPair(env), nil
	}
	status, vhosts, err := pairRequest{pair, r.vhost}.readOneVhost(ctx, env.Clusters)
	if err != nil && r.shown {
		return nil, err
	}
	report := new(resource.Report).Problem(err)
	if r.shown = err == nil; r.shown {
		report = status.screen(pair, env.Audience)
	}
	at, next := slices.Index(vhosts, status.Vhost), pair.request("dr status", "")
	if at+1 < len(vhosts) {
		next = pair.request("dr status", vhosts[at+1])
	} else if len(pairs) > 1 {
		next = pairs[(slices.Index(pairs, pair)+1)%len(pairs)].request("dr status", "")
	}
	if at+1 < len(vhosts) || at > 0 || len(pairs) > 1 {
		report.Links = append(report.Links, resource.Link{
			Key: "dr-next", Label: "next vhost", Help: "Show the next vhost or pair", Request: next, InPlace: true,
		})
	}
	if report.Title, report.Every = "DR", screenEvery; at >= 0 && len(vhosts) > 1 {
		report.Title = fmt.Sprintf("DR · vhost %d of %d", at+1, len(vhosts))
	}
	return report, nil
}

const screenEvery = 2 * time.Second

// readOneVhost judges the vhost that is named, or else the first, and lists all that the pair has.
func (r pairRequest) readOneVhost(ctx context.Context, c *observe.Clusters) (Status, []string, error) {
	o, err := r.read(ctx, c, impairedLimit)
	if err != nil {
		return Status{}, nil, err
	}
	vhosts := pairedVhosts(o)
	vhost, err := chooseVhost(o, cmp.Or(append([]string{r.vhost}, vhosts...)...), nil)
	if err != nil {
		return Status{}, vhosts, err
	}
	status, err := readStatus(ctx, c, o, vhost)
	return status, vhosts, err
}

func protectLink(request plan.Request) resource.Link {
	request = command.With(request, "queue-pattern", ".*")
	return resource.Link{Key: "dr-protect", Label: "protect", Request: request, Ask: true}
}

func noPair(env *catalogue.Env) *resource.Report {
	protect := protectLink(command.Request("dr protect", "primary", env.Target()))
	r := &resource.Report{Title: "DR", Every: screenEvery, Links: []resource.Link{protect}}
	return r.Say(text.Strong.Text(env.Watched.Context + " is in no pair that warren knows of.")).Section("").
		Say(text.Plainf("Protect queues on a standby from here, or name the two clusters in %s, "+
			"which also shows the shovels that you made yourself:", env.Config().Path)).Section("").
		Add(resource.PlainCode("toml", "[pairs.main]", `primary = "CONTEXT"`, `standby = "CONTEXT"`))
}

// screen has a line for each finding and the remedy of the worst, over the list of links.
func (s Status) screen(pair pairName, to resource.Audience) *resource.Report {
	r := s.head(to.Now).Section("")
	checks := s.Checks
	if i := slices.IndexFunc(checks, func(c plan.Check) bool { return c.ID == checkPrimaryLost }); i > 0 {
		checks = slices.Concat(checks[i:i+1], checks[:i], checks[i+1:]) // it is the cause of the others
	}
	for i, check := range checks {
		if names := slice.Map(check.Objects, func(o plan.Object) string { return o.Name }); len(names) > 0 {
			check.Summary += " (" + text.List(names, 2) + ")"
		}
		if check.Objects = nil; i > 0 {
			check.Remedy = ""
		}
		r.Checks([]plan.Check{check}, 0)
	}
	r.About, r.Links = resource.Ref{Kind: cluster.DRPair, Name: s.Vhost}, s.actions(pair)
	r.Links = append(r.Links, resource.Link{
		Key: resource.Open, Label: "details", Report: func() *resource.Report { return s.report(to.Now) },
	})
	if s.Phase == Promoted && to.Stale {
		r.Section("").Say(text.Plainf("Press %s to switch the console to %s.", to.KeyFor("contexts"), s.Primary.Name))
	}
	if len(s.Links) == 0 {
		return s.addAside(r)
	}
	table := linkTable
	table.Ref = func(l LinkStatus) resource.Ref {
		return resource.Ref{Kind: "link", Vhost: s.Vhost, Name: l.Queue, Row: l.Shovel}
	}
	table.Details = func(l LinkStatus) *resource.Report {
		return (&resource.Report{Title: l.Queue}).Field("Messages", l.whereabouts()).
			Field("Shovel", text.Facts(text.Plain(l.Shovel), text.Plain(l.State))).
			Field("Reads", text.JoinWith(" on ", text.Plain(l.Source), text.Plain(text.List(l.From, 3)))).
			Field("Processed", text.JoinWith(". ", text.Normal.If(l.ProcessedBy != "", "Known by "+l.ProcessedBy.words()),
				text.Plain(l.advice())))
	}
	table.Together = func(chosen []LinkStatus) []resource.Link {
		request := pair.request("dr unprotect", s.Vhost)
		request.Args["queue"] = slice.Map(chosen, func(l LinkStatus) string { return l.Queue })
		return []resource.Link{{Key: "dr-unprotect", Label: "unprotect", Request: request, Quiet: true}}
	}
	r.List = table.Of(worstFirst(s.Links))
	return r
}

func (l LinkStatus) whereabouts() text.Line {
	figure := func(n cluster.Opt[int64], where string) text.Line {
		return text.Normal.If(n.Known, text.Number(n.Value)+" "+where)
	}
	return text.Facts(figure(l.backlog, "unprocessed"), figure(l.OnStandby, "on the standby"),
		figure(l.lose, "would be lost"))
}

// actions hint at what the pair's state calls for. All of them open in any state, and the plan says why not.
func (s Status) actions(pair pairName) []resource.Link {
	link := func(action, key string, fits bool) resource.Link {
		return resource.Link{Key: key, Label: action, Request: pair.request("dr "+action, s.Vhost), Quiet: !fits}
	}
	promoted := s.Phase == Promoted
	protect, all := protectLink(pair.request("dr protect", s.Vhost)), link("unprotect", "", false)
	protect.Quiet, all.Label = promoted || !s.Primary.Reachable, "unprotect all"
	all.Help = "End the protection of the whole vhost, and lift the fence"
	if len(s.Links) == 0 {
		all.Key = "dr-unprotect"
	}
	links := []resource.Link{
		link("failback", "dr-failback", promoted && s.Standby.Reachable), protect,
		link("switchover", "dr-switchover", !protect.Quiet), link("failover", "dr-failover", !promoted),
		link("clean", "", false), link("probe", "", false), link("fence", "", false), link("unfence", "", false), all,
	}
	// The remedy is the worst finding's, of those that no other hint offers.
	for _, check := range s.Checks {
		if check.Fix != nil && !slices.ContainsFunc(links, func(l resource.Link) bool {
			return !l.Quiet && !l.Ask && l.Request.Action == check.Fix.Action
		}) {
			remedy := resource.Link{Key: "dr-remedy", Label: strings.TrimPrefix(check.Fix.Action, "dr "), Request: *check.Fix}
			if remedy.Label == "protect" {
				remedy.Label, remedy.Help = "repair", "Make again what has stopped or drifted"
			}
			return slices.Insert(links, 0, remedy)
		}
	}
	return links
}
