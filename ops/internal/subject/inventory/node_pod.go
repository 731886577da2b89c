package inventory

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// podColumns name the pods only where the nodes' short names are not theirs.
func (v nodeView) podColumns(printed bool) []resource.Column[cluster.Node] {
	d := v.d
	named := slices.ContainsFunc(d.Nodes, func(n cluster.Node) bool { return d.Short(n.Name) != n.Pod.Name })
	pod := resource.Column[cluster.Node]{Title: "POD", Drop: 3, Cell: func(n cluster.Node) text.Line {
		return text.JoinWith(" ", text.Normal.If(named, n.Pod.Name), podState(n.Pod, !named)).Or("?")
	}}
	hosts := slice.Keys(d.Places(cluster.HostDomain))
	host := resource.Column[cluster.Node]{Title: "HOST", Drop: 1, Cell: func(n cluster.Node) text.Line {
		if printed {
			return v.host(n.Pod).Or("-")
		}
		return text.Plain(shortHost(n.Pod.Host, hosts)).Or("-")
	}}
	zone := resource.Column[cluster.Node]{Title: "ZONE", Drop: 2, Cell: func(n cluster.Node) text.Line {
		return text.Plain(n.Pod.Zone).Or("-")
	}}
	return []resource.Column[cluster.Node]{pod, host, zone}
}

func (v nodeView) cordoned(p cluster.Pod) bool {
	return v.set != nil && slices.Contains(v.set.Cordoned, p.Host)
}

func (v nodeView) host(p cluster.Pod) text.Line {
	return text.JoinWith(" ", text.Plain(p.Host), text.Warn.If(v.cordoned(p), "(cordoned)"))
}

// shortHost cuts a cloud's long name down to the end of its first label, if that tells it from the others.
func shortHost(host string, hosts []string) string {
	const room = 15
	cut := func(host string) string {
		if host = cluster.ShortHost(host); len(host) > room {
			return "…" + host[len(host)-room+1:]
		}
		return host
	}
	if len(slice.Distinct(slice.Map(hosts, cut))) < len(hosts) {
		return host
	}
	return cut(host)
}

func podState(p cluster.Pod, evenReady bool) text.Line {
	if p.State == cluster.PodReady {
		return text.Dim.If(evenReady, p.State)
	}
	return text.Warn.Text(p.State)
}

func (v nodeView) addPod(r *resource.Report, p cluster.Pod) {
	if p.Name == "" {
		return
	}
	r.Field("Pod", text.Facts(text.Plain(p.Name), podState(p, true),
		text.Warn.If(p.Restarts > 0, text.Count(p.Restarts, "restart")),
		text.Labelled("last end", text.Warn.Text(p.LastEnd))))
	r.Field("Host", text.Facts(v.host(p), text.Labelled("zone", text.Plain(p.Zone))).Or("none yet"))
}

type podDocument struct {
	Pod      string              `json:"pod"`
	PodState string              `json:"pod_state"`
	Host     cluster.Opt[string] `json:"host"`
	Zone     cluster.Opt[string] `json:"zone"`
	Cordoned bool                `json:"host_cordoned,omitzero"`
}

func (v nodeView) documentPod(p cluster.Pod) *podDocument {
	if p.Name == "" {
		return nil
	}
	known := func(s string) cluster.Opt[string] { return cluster.Opt[string]{Value: s, Known: s != ""} }
	return &podDocument{p.Name, p.State, known(p.Host), known(p.Zone), v.cordoned(p)}
}
