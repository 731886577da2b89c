package command

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
)

// For fills the command in from selected things of one kind: once if it can take them all, else once for each.
// With nothing that it can take, it gives one empty set of arguments.
func (s Spec) For(selected ...resource.Ref) (each []Args) {
	if len(selected) == 0 {
		return []Args{{}}
	}
	kind, names := selected[0].Kind, map[string][]string{}
	for _, ref := range selected {
		if ref.Row == "" || !slices.Contains(names[ref.Vhost], ref.Name) {
			names[ref.Vhost] = append(names[ref.Vhost], ref.Name)
		}
	}
	taken := slices.Contains(s.Takes, kind)
	param, named := s.first(func(p Param) bool {
		return p.Kind == Kind(kind) && (p.Positional || p.Name == string(kind) || p.Required && p.Name == "to-"+string(kind))
	})
	more, takesMore := s.first(func(p Param) bool { return p.Kind == Kind(kind) && p.Name == "also" })
	_, patterned := s.Param("queue-pattern")
	_, scoped := s.Param("vhost")
	for _, vhost := range slice.Keys(names) {
		switch size := 1; {
		case taken && named:
			if param.Repeated || takesMore {
				size = len(names[vhost])
			}
			for part := range slices.Chunk(names[vhost], size) {
				args := Args{param.Name: part}
				if takesMore {
					args[param.Name], args[more.Name] = part[:1], part[1:]
				}
				if each = append(each, args); scoped && vhost != "" {
					args["vhost"] = []string{vhost}
				}
			}
		case kind == resource.Queue && patterned && (taken || len(selected) > 1):
			each = append(each, Args{
				"vhost-pattern": {cluster.ExactPattern(vhost)}, "queue-pattern": {cluster.ExactPattern(names[vhost]...)},
			})
		}
	}
	if len(each) == 0 {
		return []Args{{}}
	}
	return each
}

// UnavailableFor says why the command applies to none of some things of one kind, or "" if it does to any.
func (s Spec) UnavailableFor(snapshot *cluster.Snapshot, selected []resource.Ref) (reason string) {
	switch {
	case !s.Writes && len(s.For(selected...)) > 1:
		return "it shows one row at a time; clear the marks"
	case s.Unavailable == nil:
		return ""
	case !slices.Contains(s.Takes, selected[0].Kind):
		return s.Unavailable(snapshot, resource.Ref{})
	}
	for _, ref := range selected {
		if reason = s.Unavailable(snapshot, ref); reason == "" {
			break
		}
	}
	return reason
}

// Rank orders the commands in the menu of a selection, lowest first. It is false for one that is not offered there.
// A command for the whole cluster is offered for nodes and queues too, and one for a node for the whole cluster.
func (s Spec) Rank(snapshot *cluster.Snapshot, ref resource.Ref) (rank int, offered bool) {
	const likely, unlikely, drastic, wider = 0, 10, 20, 40
	kinds := map[resource.Kind]resource.Kind{
		resource.Queue: resource.Cluster, resource.Node: resource.Cluster, resource.Cluster: resource.Node,
	}
	switch rank = slices.Index(s.Takes, ref.Kind); {
	case s.Only == Shell:
		return 0, false
	case rank < 0:
		rank, offered = wider, s.Writes && slices.Contains(s.Takes, kinds[ref.Kind])
	case s.Likely != nil && s.Likely(snapshot, ref):
		return likely, true
	default:
		rank, offered = rank+unlikely, true
	}
	if s.Drastic {
		rank += drastic
	}
	return rank, offered
}
