package definitions

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/warren/warren/ops/cluster"
)

// mostWarnings bounds the work of finding line numbers.
const mostWarnings = 20

// knownSections tell an export from any other JSON.
var knownSections = []string{
	"rabbit_version", "rabbitmq_version", "users", "vhosts", "permissions", "topic_permissions",
	"parameters", "global_parameters", "policies", "queues", "exchanges", "bindings",
}

type reader struct {
	*File
	vhosts   map[string]cluster.Vhost
	queues   map[cluster.QueueID]bool
	policies map[cluster.PolicyID]int // index in Snapshot.Policies
	// ignoredDefaults are the vhosts whose default queue type an import would not see.
	ignoredDefaults map[string]bool
}

func (f *File) read(name string) *fault {
	d := &decoder{tables: map[string]cluster.Table{}}
	top := topRecord(d, f.text)
	if d.fault != nil {
		return d.fault
	}
	f.Snapshot = newSnapshot(name)
	// A version that cannot be read, such as a development build's, stays unknown.
	f.Snapshot.Overview.Version, _ = cluster.ParseVersion(top.text("rabbitmq_version", top.text("rabbit_version", "")))
	f.vhost = cmp.Or(top.text("original_vhost_name", ""), "/")

	r := reader{f, map[string]cluster.Vhost{}, map[cluster.QueueID]bool{}, map[cluster.PolicyID]int{}, map[string]bool{}}
	if top.get("original_vhost_name").Exists() {
		r.addVhost(f.vhost, top)
	}
	top.each("vhosts", "vhost", r.addListedVhost)
	top.each("policies", "policy", func(p record) { r.addPolicy(p, p, false) })
	top.each("parameters", "parameter", r.addParameter)
	// Growing these as they fill would allocate five times their size.
	f.Snapshot.Queues = make([]cluster.Queue, 0, top.most("queues"))
	f.Snapshot.Bindings = make([]cluster.Binding, 0, top.most("bindings"))
	top.each("queues", "queue", r.addQueue)
	top.each("exchanges", "exchange", r.addExchange)
	top.each("bindings", "binding", r.addBinding)
	// These two are only checked for mistakes, since nothing needs them.
	top.each("users", "user", func(u record) { u.text("name", "") })
	top.each("permissions", "permission", func(p record) {
		for _, key := range []string{"user", "vhost", "configure", "write", "read"} {
			p.text(key, "")
		}
	})
	for _, name := range slices.Sorted(maps.Keys(r.vhosts)) {
		f.Snapshot.Vhosts = append(f.Snapshot.Vhosts, r.vhosts[name])
	}
	f.Snapshot.Sort()
	return d.fault
}

func topRecord(d *decoder, text string) record {
	const advice = "export definitions with `rabbitmqctl export_definitions FILE` or from /api/definitions"
	root := gjson.Parse(text)
	if !root.IsObject() {
		d.fail(root, "this JSON is not an object, so it holds no definitions; %s", advice)
	}
	top := d.record(root, "export", nil)
	seen := map[string]bool{}
	for _, section := range top.fields {
		if seen[section.key] {
			d.fail(section.value, "%q appears twice, and the broker would read only one; join the two", section.key)
		}
		if slices.Contains(knownSections, section.key) {
			seen[section.key] = true
		}
	}
	if len(seen) == 0 && len(top.fields) > 0 {
		d.fail(root, "this JSON has no queues, policies or other definitions; %s", advice)
	}
	return top
}

func newSnapshot(name string) *cluster.Snapshot {
	s := &cluster.Snapshot{Context: name, TakenAt: time.Now(), Readings: map[cluster.Part]cluster.Reading{}}
	for _, part := range []cluster.Part{
		cluster.PartQueues, cluster.PartPolicies, cluster.PartVhosts, cluster.PartExchanges, cluster.PartBindings,
	} {
		s.Readings[part] = cluster.Reading{At: s.TakenAt}
	}
	return s
}

func (r *reader) warn(at record, format string, args ...any) {
	if len(r.Warnings) < mostWarnings {
		r.Warnings = append(r.Warnings, r.position(at.whole.Index)+": "+fmt.Sprintf(format, args...))
	}
}

// vhostOf also notes a vhost that the file uses without listing it.
func (r *reader) vhostOf(item record) string {
	name := item.text("vhost", r.vhost)
	if _, listed := r.vhosts[name]; !listed {
		r.vhosts[name] = cluster.Vhost{Name: name}
	}
	return name
}

func (r *reader) addListedVhost(v record) {
	name := v.required("name")
	r.addVhost(name, v)
	kind := r.vhosts[name].DefaultQueueType
	if kind != "" && kind != cluster.Classic && v.child("metadata").text("default_queue_type", "") == "" {
		r.warn(v, "an import ignores the default_queue_type of vhost %q, because it is not under \"metadata\"", name)
		r.ignoredDefaults[name] = true
	}
}

func (r *reader) addVhost(name string, v record) {
	metadata := v.child("metadata")
	defaultType := func(of record) cluster.QueueType { return queueType(of.text("default_queue_type", "")) }
	r.vhosts[name] = cluster.Vhost{
		Name:             name,
		Description:      v.text("description", metadata.text("description", "")),
		DefaultQueueType: cmp.Or(defaultType(metadata), defaultType(v)),
	}
}

// queueType reads a type's name, or the name of its Erlang module. Unset is "".
func queueType(name string) cluster.QueueType {
	switch name {
	case "undefined":
		return ""
	case "rabbit_classic_queue":
		return cluster.Classic
	case "rabbit_quorum_queue":
		return cluster.Quorum
	case "rabbit_stream_queue":
		return cluster.Stream
	}
	return cluster.QueueType(name)
}

func (r *reader) addParameter(p record) {
	if component := p.text("component", ""); component == operatorComponent || component == "policy" {
		r.addPolicy(p, p.child("value"), component == operatorComponent)
	}
}

const operatorComponent = "operator_policy"

func (r *reader) addPolicy(head, body record, operator bool) {
	p := cluster.Policy{
		Vhost: r.vhostOf(head), Name: head.required("name"), Operator: operator, Pattern: body.required("pattern"),
		ApplyTo: body.text("apply-to", "all"), Priority: body.number("priority"), Definition: body.table("definition"),
	}
	if i, twice := r.policies[p.ID()]; twice {
		r.warn(head, "the %s %q is defined again; as in an import, the later one counts", p.Kind(), p.Name)
		r.Snapshot.Policies[i] = p
		return
	}
	r.policies[p.ID()] = len(r.Snapshot.Policies)
	r.Snapshot.Policies = append(r.Snapshot.Policies, p)
}

func (r *reader) addQueue(item record) {
	q := cluster.Queue{
		QueueID: cluster.QueueID{Vhost: r.vhostOf(item), Name: item.required("name")},
		Durable: item.flag("durable", true), AutoDelete: item.flag("auto_delete", false),
		Exclusive: item.flag("exclusive", false),
		Arguments: item.table("arguments"),
	}
	if r.queues[q.QueueID] {
		r.warn(item, "the queue %q is defined again; an import skips a queue that exists, so the first one counts", q.Name)
		return
	}
	r.queues[q.QueueID] = true
	q.Type = cmp.Or(queueType(q.Arguments.Text("x-queue-type")), queueType(item.text("type", "")))
	if q.Type == "" && !r.Snapshot.Overview.Version.Known() && !r.ignoredDefaults[q.Vhost] {
		q.Type = ImportedType(&q, r.vhosts[q.Vhost])
	}
	// A broker records the default type on each queue that it gave it to, so an
	// untyped queue in a real export is classic, whatever the default is by now.
	q.Type = cmp.Or(q.Type, cluster.Classic)
	r.Snapshot.Queues = append(r.Snapshot.Queues, q)
}

func (r *reader) addExchange(x record) {
	r.Snapshot.Exchanges = append(r.Snapshot.Exchanges, cluster.Exchange{
		Vhost: r.vhostOf(x), Name: x.required("name"), Type: x.text("type", "direct"), Arguments: x.table("arguments"),
		Durable: x.flag("durable", true), AutoDelete: x.flag("auto_delete", false), Internal: x.flag("internal", false),
	})
}

func (r *reader) addBinding(b record) {
	binding := cluster.Binding{
		Vhost: r.vhostOf(b), Source: b.required("source"), Destination: b.required("destination"),
		DestinationType: b.text("destination_type", cluster.ToQueue), RoutingKey: b.text("routing_key", ""),
		Arguments: b.table("arguments"),
	}
	if binding.Source != "" {
		r.Snapshot.Bindings = append(r.Snapshot.Bindings, binding)
	}
}
