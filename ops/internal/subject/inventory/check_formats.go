package inventory

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type checkDocument struct {
	State string `json:"state"`
	statusDocument
	Ignored []cluster.Risk `json:"ignored"`
}

func (v *verdict) document() checkDocument {
	status := newStatusDocument(v.Digest, slices.Concat(v.risks(), v.ignored)) // what is ignored is no healthier for it
	status.Risks = append([]cluster.Risk{}, v.risks()...)
	return checkDocument{strings.ToLower(v.state.String()), status, append([]cluster.Risk{}, v.ignored...)}
}

// figure is a number that both formats give, where it is known.
type figure struct {
	name, help string
	value      cluster.Opt[int64]
}

func (v *verdict) figures() []figure {
	count := func(n int, part cluster.Part) cluster.Opt[int64] {
		return cluster.Opt[int64]{Value: int64(n), Known: v.Has(part)}
	}
	all := []figure{
		{"nodes", "Nodes in the cluster.", count(len(v.Nodes), cluster.PartNodes)},
		{"nodes_serving", "Nodes that run and are not drained.", count(len(v.Nodes)-len(v.Absent()), cluster.PartNodes)},
		{"queues", "Queues that the user may see.", count(len(v.Queues), cluster.PartQueues)},
		{"queues_uncounted", "Queues whose backlog is not known.", count(v.Uncounted, cluster.PartQueues)},
		{"messages", "Messages in the counted queues, streams aside.", count(int(v.Backlog.Value), cluster.PartBacklog)},
	}
	return slice.Filter(all, func(f figure) bool { return v.up && f.value.Known })
}

func (v *verdict) count(severity string) int {
	return slice.Count(v.risks(), func(r cluster.Risk) bool { return string(r.Severity) == severity })
}

// nagiosText is one line of at most limit characters, without the | that would begin performance data.
func nagiosText(s string, limit int) string {
	s = strings.ReplaceAll(text.Safe(strings.Join(strings.Fields(text.Redact(s)), " ")), "|", "/")
	if runes := []rune(s); len(runes) > limit {
		return string(runes[:limit-3]) + "..."
	}
	return s
}

// nagiosLine leaves room for the performance data in the 1,024 bytes that older NRPE passes on.
func nagiosLine(s state, summary string) string {
	const limit = 700
	line := "RABBITMQ " + s.String() + " - " + nagiosText(summary, limit)
	return strings.ToValidUTF8(line[:min(len(line), limit+len("RABBITMQ CRITICAL - "))], "")
}

func (v *verdict) nagios() string {
	const inSummary, inDetail = 3, 10
	summary := "nothing is at risk"
	if len(v.failing) > 0 {
		named := v.failing[:min(len(v.failing), inSummary)]
		summary = strings.Join(slice.Map(named, func(r cluster.Risk) string { return r.Summary }), "; ")
		if more := len(v.failing) - len(named); more > 0 {
			summary += fmt.Sprintf("; and %d more", more)
		}
	} else if len(v.passing)+len(v.ignored) > 0 {
		summary = fmt.Sprintf("no risk that counts; %d milder, %d ignored", len(v.passing), len(v.ignored))
	}
	var out strings.Builder
	out.WriteString(nagiosLine(v.state, v.Context+": "+summary) + " |")
	for _, severity := range config.Severities {
		fmt.Fprintf(&out, " %s=%d;;;0", severity, v.count(severity))
	}
	for _, f := range v.figures() {
		fmt.Fprintf(&out, " %s=%d;;;0", f.name, f.value.Value)
	}
	out.WriteString("\n")
	risks := v.risks()
	for _, risk := range risks[:min(len(risks), inDetail)] {
		line := strings.ToUpper(string(risk.Severity)) + " " + risk.Kind + ": " + risk.Summary
		if len(risk.Queues) > 1 || len(risk.Queues) == 1 && !strings.Contains(line, risk.Queues[0].String()) {
			line += " (" + text.List(slice.Map(risk.Queues, func(q cluster.QueueRisk) string { return q.String() }), 3) + ")"
		}
		out.WriteString(nagiosText(line+". "+risk.Remedy, 600) + "\n")
	}
	if len(risks) > inDetail {
		fmt.Fprintf(&out, "and %d more, which warren status lists\n", len(risks)-inDetail)
	}
	return out.String()
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// prometheus has no label that a cluster's users can choose, so that its series stay few.
func (v *verdict) prometheus() string {
	var out strings.Builder
	metric := func(name, help string) func(value any, labels ...string) {
		fmt.Fprintf(&out, "# HELP warren_%s %s\n# TYPE warren_%s gauge\n", name, help, name)
		return func(value any, labels ...string) {
			var pairs []string
			for pair := range slices.Chunk(append([]string{"cluster", v.Context}, labels...), 2) {
				pairs = append(pairs, pair[0]+`="`+labelEscapes.Replace(text.Safe(pair[1]))+`"`)
			}
			fmt.Fprintf(&out, "warren_%s{%s} %d\n", name, strings.Join(pairs, ","), value)
		}
	}
	flag := map[bool]int{true: 1}
	risks := v.risks()
	metric("up", "Whether the cluster answered, and took the login.")(flag[v.up])
	metric("complete", "Whether all was read that the risks rest on.")(flag[complete(append(risks, v.ignored...))])
	metric("check_state", "0 OK, 1 warning, 2 critical, 3 unknown.")(int(v.state))
	total := metric("risks", "Risks that are not ignored, by severity.")
	for _, severity := range config.Severities {
		total(v.count(severity), "severity", severity)
	}
	groups := slice.GroupBy(risks, func(r cluster.Risk) string { return r.Kind + " " + string(r.Severity) })
	if len(groups) > 0 {
		ofKind := metric("risk", "Queues, nodes or other objects that have a risk of this kind.")
		for _, key := range slice.Keys(groups) {
			objects := 0
			for _, risk := range groups[key] {
				objects += max(len(risk.Queues), 1)
			}
			ofKind(objects, "kind", groups[key][0].Kind, "severity", string(groups[key][0].Severity))
		}
	}
	for _, f := range v.figures() {
		metric(f.name, f.help)(f.value.Value)
	}
	return out.String()
}
