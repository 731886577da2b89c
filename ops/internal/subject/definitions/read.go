package definitions

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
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
	users    map[string]bool
	queues   map[cluster.QueueID]bool
	policies map[cluster.PolicyID]int // index in Snapshot.Policies
	types    ExchangeTypes
	// ignoredDefaults are the vhosts whose default queue type an import would not see.
	ignoredDefaults map[string]bool
}

func (f *File) read(name string) *fault {
	d := &decoder{tables: map[[2]string]cluster.Table{}, item: record{what: "file"}}
	top := topRecord(d, f.text)
	if d.fault != nil {
		return d.fault
	}
	f.Snapshot = newSnapshot(name)
	// A version that cannot be read, such as a development build's, stays unknown.
	version := cmp.Or(top.loose("rabbitmq_version"), top.loose("rabbit_version"))
	f.Snapshot.Overview.Version, _ = cluster.ParseVersion(version)
	f.findScope(top)

	r := reader{
		File: f, vhosts: map[string]cluster.Vhost{}, users: map[string]bool{"guest": true},
		queues: map[cluster.QueueID]bool{}, policies: map[cluster.PolicyID]int{}, ignoredDefaults: map[string]bool{},
	}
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
	r.types = TypesOf(f.Snapshot.Exchanges)
	top.each("bindings", "binding", r.addBinding)
	// These are only checked for mistakes, since nothing needs them.
	top.each("users", "user", r.checkUser)
	top.each("permissions", "permission", func(p record) { r.checkPermission(p, "configure", "write", "read") })
	top.each("topic_permissions", "topic permission", func(p record) { r.checkPermission(p, "write", "read") })
	top.each("global_parameters", "global parameter", func(record) {})
	if d.fault != nil {
		return d.fault
	}
	for _, name := range slice.Keys(r.vhosts) {
		f.Snapshot.Vhosts = append(f.Snapshot.Vhosts, r.vhosts[name])
	}
	f.Snapshot.Sort()
	f.keepFlaws(d)
	return nil
}

// findScope tells a cluster's file from one vhost's, in which queues, exchanges and bindings name none.
func (f *File) findScope(top record) {
	listed := top.get("vhosts")
	if f.whole = listed.IsArray() && !empty(listed); f.whole {
		if f.vhost = "/"; len(listed.Array()) == 1 {
			f.vhost = textOf(listed.Get("0.name"))
		}
		return
	}
	first := func(section string) gjson.Result { return top.get(section).Get("0") }
	f.whole = !top.get("original_vhost_name").Exists()
	for _, section := range []string{"queues", "exchanges", "bindings", "policies", "parameters"} {
		if item := first(section); item.Exists() {
			f.whole = f.whole && item.Get("vhost").Exists()
			break
		}
	}
	if f.vhost = "/"; !f.whole {
		f.vhost = cmp.Or(top.loose("original_vhost_name"), textOf(first("policies").Get("vhost")),
			textOf(first("parameters").Get("vhost")), "/")
	}
}

func (f *File) keepFlaws(d *decoder) {
	f.Flaws = d.flaws
	place(f.text, f.Flaws)
	for i := range f.Flaws {
		switch flaw := &f.Flaws[i]; flaw.Kind {
		case "file":
			flaw.Name = f.Snapshot.Context
		case "vhost", "user":
		default:
			flaw.Vhost = cmp.Or(flaw.Vhost, f.vhost)
		}
	}
	f.text = mend(f.text, d.splices)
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
	if r.whole {
		item.supply("vhost", name)
	}
	if _, listed := r.vhosts[name]; !listed {
		if r.vhosts[name] = (cluster.Vhost{Name: name}); r.whole && name != "/" {
			item.flaw(item.whole, "its vhost %q must be listed under \"vhosts\"", name)
		}
	}
	return name
}

func (r *reader) addListedVhost(v record) {
	name, metadata := v.required("name"), v.child("metadata")
	if metadata.whole.Exists() && !metadata.whole.IsObject() {
		v.respell("metadata", metadata.whole, "{}")
	}
	r.addVhost(name, v)
	kind, written := r.vhosts[name].DefaultQueueType, metadata.loose("default_queue_type")
	switch {
	case written == "" && kind != "" && kind != cluster.Classic:
		v.flaw(v.get("default_queue_type"), "default_queue_type must be under \"metadata\", or an import ignores it")
		r.ignoredDefaults[name] = true
	case written != strings.ToLower(written) && slices.Contains(everyType, kind):
		v.respell("default_queue_type", metadata.get("default_queue_type"), encode(kind))
	case written != "" && kind != "" && !slices.Contains(everyType, kind):
		r.parameters = append(r.parameters, need("vhost", "", name, "queue type", string(kind)))
	}
}

func (r *reader) addVhost(name string, v record) {
	metadata := v.child("metadata")
	defaultType := func(of record) cluster.QueueType { return queueType(of.loose("default_queue_type")) }
	r.vhosts[name] = cluster.Vhost{
		Name:             name,
		Description:      cmp.Or(v.loose("description"), metadata.loose("description")),
		DefaultQueueType: cmp.Or(defaultType(metadata), defaultType(v)),
	}
}

func (r *reader) checkUser(u record) {
	name, password, hash := u.text("name", ""), u.get("password"), u.get("password_hash")
	// No sentence here quotes either.
	switch _, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(hash.Str), "")); {
	case password.Exists() && hash.Exists():
		u.leaveOut("it has both a password and a password_hash; keep one")
		return
	case hash.Exists() && (hash.Type != gjson.String || err != nil):
		u.leaveOut("its password_hash is not base64 text; make one with rabbitmqctl hash_password")
		return
	case password.Exists() && (password.Type == gjson.Null || password.Type == gjson.JSON):
		u.leaveOut("its password is not text")
		return
	case password.Exists() && password.Type != gjson.String:
		u.flaw(password, "the password must be written in quotes")
		u.replace(password, encode(password.Raw))
	}
	r.users[name] = true
	u.supply("tags", "")
	u.table("limits", parameterForm)
}

func (r *reader) checkPermission(p record, patterns ...string) {
	user := p.text("user", "")
	if !r.whole { // an import into one vhost reads none
		return
	}
	if !r.users[user] {
		p.leaveOut("its user is not under \"users\"")
		return
	}
	r.vhostOf(p)
	for _, key := range patterns {
		if p.supply(key, ""); malformed(p.text(key, "")) {
			p.leaveOut("its %s pattern %s is not a regular expression", key, p.get(key).Raw)
		}
	}
}

// queueType reads a type's name, or the name of its Erlang module. Unset is "".
func queueType(name string) cluster.QueueType {
	switch strings.ToLower(name) {
	case "undefined":
		return ""
	case "classic", "rabbit_classic_queue":
		return cluster.Classic
	case "quorum", "rabbit_quorum_queue":
		return cluster.Quorum
	case "stream", "rabbit_stream_queue":
		return cluster.Stream
	}
	return cluster.QueueType(name)
}

func (r *reader) addParameter(p record) {
	component := p.required("component")
	if component == operatorComponent || component == "policy" {
		body := p.child("value")
		body.supply("priority", 0)
		r.addPolicy(p, body, component == operatorComponent)
		return
	}
	vhost := r.vhostOf(p)
	if p.get("value").IsObject() && (component == "vhost-limits" || pluginOf[component] != "") {
		p.table("value", parameterForm)
	}
	if component != "vhost-limits" {
		r.parameters = append(r.parameters, need("parameter", vhost, p.loose("name"), "component", component))
	}
}

const operatorComponent = "operator_policy"

func (r *reader) addPolicy(head, body record, operator bool) {
	p := cluster.Policy{
		Vhost: r.vhostOf(head), Name: head.required("name"), Operator: operator, Pattern: body.required("pattern"),
		ApplyTo: body.choice("apply-to", "all", applyTos...), Priority: body.number("priority"),
		Definition: body.table("definition", policyForm),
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
		Arguments: item.table("arguments", argumentForm),
	}
	if r.queues[q.QueueID] {
		r.warn(item, "the queue %q is defined again; an import skips a queue that exists, so the first one counts", q.Name)
		return
	}
	if r.queues[q.QueueID] = true; reserved(q.Name) && !serverNamed(q.Name) {
		r.warn(item, "an import skips the queue %q, as any whose name begins with amq.; rename it", q.Name)
	}
	q.Type = cmp.Or(queueType(q.Arguments.Text("x-queue-type")), queueType(item.loose("type")))
	if q.Type == "" && !r.Snapshot.Overview.Version.Known() && !r.ignoredDefaults[q.Vhost] {
		q.Type = ImportedType(&q, r.vhosts[q.Vhost])
	}
	// A broker records the default type on each queue that it gave it to, so an
	// untyped queue in a real export is classic, whatever the default is by now.
	q.Type = cmp.Or(q.Type, cluster.Classic)
	if imported := ImportedType(&q, r.vhosts[q.Vhost]); imported != q.Type && !q.Arguments.Has("x-queue-type") &&
		!r.ignoredDefaults[q.Vhost] {
		item.flaw(item.whole, "x-queue-type must be given, as %q: an import would make it %s", q.Type, imported)
	}
	r.Snapshot.Queues = append(r.Snapshot.Queues, q)
}

func (r *reader) addExchange(x record) {
	x.supply("type", "direct")
	r.Snapshot.Exchanges = append(r.Snapshot.Exchanges, cluster.Exchange{
		Vhost: r.vhostOf(x), Name: x.required("name"), Type: x.choice("type", "direct", plainExchangeTypes...),
		Arguments: x.table("arguments", freeForm),
		Durable:   x.flag("durable", true), AutoDelete: x.flag("auto_delete", false), Internal: x.flag("internal", false),
	})
}

func (r *reader) addBinding(b record) {
	binding := cluster.Binding{
		Vhost: r.vhostOf(b), Source: b.required("source"), Destination: b.required("destination"),
		DestinationType: b.choice("destination_type", cluster.ToQueue, cluster.ToQueue, cluster.ToExchange),
		RoutingKey:      b.text("routing_key", ""), Arguments: b.table("arguments", freeForm),
	}
	b.supply("destination_type", cluster.ToQueue)
	if !b.get("routing_key").Exists() { // which these two types never read
		if kind := r.types.Of(binding.Vhost, binding.Source); kind != "fanout" && kind != "headers" {
			b.supply("routing_key", "")
		}
	}
	if binding.Source != "" {
		r.Snapshot.Bindings = append(r.Snapshot.Bindings, binding)
	}
}
