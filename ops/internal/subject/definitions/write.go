package definitions

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

// Rewrite returns the file as UTF-8 with a conversion of its Snapshot applied.
// What the conversion did not change keeps its bytes, so a diff shows only the changes.
func (f *File) Rewrite(c *Conversion) []byte {
	w := writer{
		File: f, queues: c.Queues, policies: map[cluster.PolicyID]*cluster.Policy{}, old: map[cluster.PolicyID]bool{},
		edited: map[[2]string]string{}, indexOf: make(map[cluster.QueueID]int, len(c.Queues)),
	}
	for i := range c.Queues {
		w.indexOf[c.Queues[i].QueueID] = i
	}
	for i := range c.Policies {
		w.policies[c.Policies[i].ID()] = &c.Policies[i]
	}
	for i := range f.Snapshot.Policies {
		w.old[f.Snapshot.Policies[i].ID()] = true
	}
	top := split(strings.TrimSpace(f.text))
	editList(top, "queues", w.queue)
	editList(top, "policies", w.policy)
	editList(top, "parameters", w.parameter)
	w.addPolicies(top, c.Policies)
	w.editVhosts(top, c.Vhosts)
	w.editRouting(top, c)
	if slices.ContainsFunc(f.Flaws, func(flaw Flaw) bool { return flaw.Lost }) {
		for _, section := range []string{"users", "permissions", "topic_permissions"} {
			editList(top, section, func(item string) string { return strings.TrimPrefix(item, leftOut) })
		}
	}
	ending := "\n"
	if strings.Contains(f.text, "\r\n") {
		ending = "\r\n"
	}
	top.close += ending
	return []byte(top.String())
}

type writer struct {
	*File
	queues   []cluster.Queue
	indexOf  map[cluster.QueueID]int
	policies map[cluster.PolicyID]*cluster.Policy
	old      map[cluster.PolicyID]bool
	edited   map[[2]string]string // arguments before and after, to their new text: most queues share theirs
}

// editList replaces each item of a section with what edit returns, and drops it for "".
func editList(top *container, section string, edit func(item string) string) {
	if value := top.get(section); value.IsArray() {
		list := split(value.Raw)
		for i := range list.members {
			list.members[i].value = edit(list.members[i].value)
		}
		top.set(section, list.String())
	}
}

func (w *writer) vhostOf(item *container) string {
	if vhost := item.get("vhost"); vhost.Type != gjson.Null {
		return textOf(vhost)
	}
	return w.vhost
}

func (w *writer) queue(raw string) string {
	item := split(raw)
	i := w.indexOf[cluster.QueueID{Vhost: w.vhostOf(item), Name: textOf(item.get("name"))}]
	old, q := &w.Snapshot.Queues[i], &w.queues[i]
	if !old.Arguments.Equal(q.Arguments) {
		arguments := item.get("arguments")
		alike := [2]string{arguments.Raw, encode(q.Arguments)}
		if w.edited[alike] == "" {
			w.edited[alike] = editTable(arguments, q.Arguments)
		}
		item.set("arguments", w.edited[alike])
	}
	if old.Type != q.Type && item.get("type").Exists() {
		item.set("type", encode(q.Type))
	}
	if old.Durable != q.Durable {
		item.set("durable", encode(q.Durable))
	}
	if old.AutoDelete != q.AutoDelete {
		item.set("auto_delete", encode(q.AutoDelete))
	}
	return item.String()
}

// editVhosts lists every vhost of a cluster's file, each with its default queue type where an import reads it.
func (w *writer) editVhosts(top *container, vhosts []cluster.Vhost) {
	unlisted := map[string]cluster.QueueType{}
	for _, v := range vhosts {
		unlisted[v.Name] = v.DefaultQueueType
	}
	defaults := maps.Clone(unlisted)
	edit := func(raw string) string {
		item := split(raw)
		name, metadata := textOf(item.get("name")), split(asObject(item.get("metadata")))
		delete(unlisted, name)
		kind := defaults[name]
		if kind == "" || kind == cluster.Classic || kind == queueType(metadata.get("default_queue_type").Str) {
			return raw
		}
		metadata.set("default_queue_type", encode(kind))
		if item.set("metadata", metadata.String()); item.get("default_queue_type").Exists() {
			item.set("default_queue_type", encode(kind))
		}
		return item.String()
	}
	editList(top, "vhosts", edit)
	var added []string
	for _, name := range slice.Keys(unlisted) {
		if name != "/" || unlisted[name] != "" {
			added = append(added, edit(`{"name": `+encode(name)+`}`))
		}
	}
	if w.whole && added != nil {
		top.set("vhosts", appendItems(top.get("vhosts"), added))
	}
}

func (w *writer) editRouting(top *container, c *Conversion) {
	if len(c.refusedExchanges) > 0 {
		editList(top, "exchanges", func(raw string) string {
			if item := split(raw); c.refusedExchanges[[2]string{w.vhostOf(item), textOf(item.get("name"))}] {
				return ""
			}
			return raw
		})
	}
	if len(c.bindingKeys) == 0 {
		return
	}
	i := -1
	editList(top, "bindings", func(raw string) string {
		item := split(raw)
		if item.get("source").Str == "" { // the Snapshot has none of the default exchange
			return raw
		}
		i++
		key, changed := c.bindingKeys[i]
		switch {
		case !changed:
			return raw
		case !key.Known:
			return ""
		}
		item.set("routing_key", encode(key.Value))
		return item.String()
	})
}

func (w *writer) find(item *container, operator bool) *cluster.Policy {
	return w.policies[cluster.PolicyID{Vhost: w.vhostOf(item), Name: textOf(item.get("name")), Operator: operator}]
}

func (w *writer) policy(raw string) string {
	item := split(raw)
	if p := w.find(item, false); p != nil {
		return withDefinition(item, p)
	}
	return ""
}

func (w *writer) parameter(raw string) string {
	item := split(raw)
	component := item.get("component").Str
	if component != operatorComponent && component != "policy" {
		return raw
	}
	p := w.find(item, component == operatorComponent)
	if p == nil {
		return ""
	}
	item.set("value", withDefinition(split(item.get("value").Raw), p))
	return item.String()
}

func withDefinition(body *container, p *cluster.Policy) string {
	body.set("definition", editTable(body.get("definition"), p.Definition))
	return body.String()
}

func (w *writer) addPolicies(top *container, policies []cluster.Policy) {
	type body struct {
		Pattern    string        `json:"pattern"`
		ApplyTo    string        `json:"apply-to"`
		Definition cluster.Table `json:"definition"`
		Priority   int           `json:"priority"`
	}
	type item struct {
		Vhost     string `json:"vhost,omitempty"`
		Component string `json:"component,omitempty"`
		Name      string `json:"name"`
		*body
		Value *body `json:"value,omitempty"`
	}
	added := map[string][]string{}
	for _, p := range policies {
		if w.old[p.ID()] {
			continue
		}
		section, it := "policies", item{Name: p.Name, body: &body{p.Pattern, p.ApplyTo, p.Definition, p.Priority}}
		if w.whole || p.Vhost != w.vhost {
			it.Vhost = p.Vhost
		}
		if p.Operator {
			section, it.Component, it.Value, it.body = "parameters", operatorComponent, it.body, nil
		}
		added[section] = append(added[section], encode(it))
	}
	for _, section := range []string{"policies", "parameters"} {
		if added[section] != nil {
			top.set(section, appendItems(top.get(section), added[section]))
		}
	}
}

func appendItems(section gjson.Result, items []string) string {
	list := split("[]")
	if section.IsArray() {
		list = split(section.Raw)
	}
	for _, item := range items {
		list.add("", item)
	}
	return list.String()
}

// editTable makes a JSON object equal to want, touching only the members that differ.
func editTable(old gjson.Result, want cluster.Table) string {
	raw := asObject(old)
	var have cluster.Table
	_ = json.Unmarshal([]byte(raw), &have) // the reader has refused anything but an object
	object := split(raw)
	for key := range have {
		if !want.Has(key) {
			object.set(key, "")
		}
	}
	for _, key := range slice.Keys(want) {
		if !have.Has(key) || !(cluster.Table{key: have[key]}).Equal(cluster.Table{key: want[key]}) {
			object.set(key, encode(want[key]))
		}
	}
	return object.String()
}

func encode(value any) string {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // strings, numbers and tables that came from JSON
	return strings.TrimSuffix(out.String(), "\n")
}
