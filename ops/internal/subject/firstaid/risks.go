package firstaid

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

func init() { run.RegisterPart(cluster.PartCauses, readCauses) }

// readCauses examines the queues whose turn it is, and keeps its verdicts on the others.
func readCauses(ctx context.Context, c *run.Conn, want cluster.Want, known *cluster.Snapshot) (cluster.Patch, error) {
	now, all := time.Now(), suspects(known)
	verdicts := map[cluster.QueueID]cluster.Verdict{}
	for _, s := range all {
		if verdict := known.Verdict(s.QueueID); !verdict.At.IsZero() {
			verdicts[s.QueueID] = verdict
		}
	}
	var round []cluster.QueueID
	depth := glance
	if want.AllCauses {
		round, depth = suspectIDs(all), thorough
	} else {
		round = nextRound(all, verdicts, now)
	}
	if len(round) > 0 {
		s := collect(ctx, c, known, round, depth)
		if err := s.Missing(cluster.PartDetails); err != nil {
			return nil, err
		}
		setVerdicts(newEvidence(s), round, verdicts, now)
	}
	found := findings(verdicts, all)
	return func(s *cluster.Snapshot) { s.Findings = found }, nil
}

// Diagnose gives a recording the findings that its samples allow.
func Diagnose(recording *cluster.Snapshot) {
	var recorded []suspect
	var sampled []cluster.QueueID
	verdicts := map[cluster.QueueID]cluster.Verdict{}
	for _, s := range suspects(recording) {
		if d, ok := recording.Detail(s.QueueID); ok {
			if recorded = append(recorded, s); d.History != nil {
				sampled = append(sampled, s.QueueID)
			}
		}
	}
	setVerdicts(newEvidence(recording), sampled, verdicts, recording.TakenAt)
	recording.Findings = findings(verdicts, recorded)
}

// setVerdicts gives each of some queues a new verdict.
func setVerdicts(e *evidence, ids []cluster.QueueID, verdicts map[cluster.QueueID]cluster.Verdict, now time.Time) {
	follows := map[cluster.QueueID][]cluster.QueueID{}
	for _, id := range ids {
		d := e.diagnose(id)
		verdict := cluster.Verdict{
			Queue: id, At: now.Truncate(time.Millisecond), MeantToFill: d.meantToFill, Growth: d.growth,
		}
		verdict.Why, _ = json.Marshal(d) // without it, the history only cannot tell why
		if detail, ok := e.Detail(id); ok && detail.Ages != nil {
			if verdict.Ages, verdict.AgesAt = detail.Ages, now; verdicts[id].Ages == detail.Ages {
				verdict.AgesAt = verdicts[id].AgesAt
			}
		}
		if cause, ok := d.worst(); ok {
			verdict.Risk, verdict.Secondary, follows[id] = d.risk(cause), cause.secondary, cause.follows
		}
		verdicts[id] = verdict
	}
	// One fault is one risk: what only follows from another queue's is left to that.
	for _, id := range ids {
		if slices.ContainsFunc(follows[id], func(other cluster.QueueID) bool {
			return verdicts[other].Risk.Severity == cluster.Warning && !verdicts[other].Secondary
		}) {
			verdict := verdicts[id]
			verdict.Secondary = true
			verdicts[id] = verdict
		}
	}
}

// worst is the first of the most severe causes, if any is a risk. A stopped queue is one without a diagnosis.
func (d Diagnosis) worst() (worst Cause, ok bool) {
	for _, cause := range d.Causes {
		if cause.severity.Rank() > worst.severity.Rank() {
			worst = cause
		}
	}
	// A queue that is full for a client's fault needs that client seen to, more than a higher limit.
	if i := slices.IndexFunc(d.Causes, func(c Cause) bool { return len(c.Culprits) > 0 }); i >= 0 &&
		worst.Kind == LengthLimit {
		root := d.Causes[i]
		worst.Summary += ": " + text.LowerFirst(root.Summary)
		worst.Culprits, worst.Remedy, worst.Fix = root.Culprits, root.Remedy, root.Fix
	}
	return worst, worst.severity != ""
}

func (d Diagnosis) risk(cause Cause) cluster.Risk {
	// The detail begins with what a narrow screen must not cut off.
	detail := text.Number(d.Ready.Value) + " ready, " + text.Number(d.Unacked.Value) + " unacked"
	if d.Held.Value > 0 {
		detail = text.Number(d.Held.Value) + " held, " + detail
	}
	switch {
	case cause.gist != "":
		detail = cause.gist + "; " + detail
	case len(cause.Culprits) > 0:
		detail = cmp.Or(cause.Culprits[0].Name, cause.Culprits[0].Host, "a client") + "; " + detail
	case cause.MoreConsumers > 0:
		detail = "needs " + text.Count(cause.MoreConsumers, "more consumer") + "; " + detail
	}
	risk := cluster.Risk{
		Kind: string(cause.Kind), Severity: cause.severity, Summary: d.String() + ": " + text.LowerFirst(cause.Summary),
		Remedy: cause.Remedy, Queues: []cluster.QueueRisk{{QueueID: d.QueueID, Detail: detail}},
	}
	if cause.Fix != nil {
		risk.Action, risk.Args = cause.Fix.Action, cause.Fix.Args
	}
	return risk
}

// wordings are for the causes that become risks, worst first. many and remedy are for several queues at once.
var wordings = []struct {
	kind                   Kind
	headline, many, remedy string
}{
	{DeadLetterTarget, "dead letters stranded", "have dead letters that no queue takes",
		"Give the dead letters a queue to go to."},
	{LengthLimit, "queue full", "are at their length limit",
		"Add consumers, or make room by moving messages to another queue. A limit that a policy sets can be raised."},
	{BlockedConsumers, "blocked consumer", "have consumers that an alarm blocks",
		"Clear the alarm, or start consumers that do not publish."},
	{StuckSingleActive, "stuck consumer", "have a stuck single active consumer",
		"Restart the consumer or close its connection: the next one then takes over."},
	{StuckConsumers, "stuck consumer", "have stuck consumers",
		"Restart the consumer or close its connection: what it holds goes back to the queue."},
	{RedeliveryLoop, "redelivery loop", "are in a redelivery loop",
		"Stop the consumer that gives messages back, before a delivery limit drops them. Its log may say why."},
	{RejectingConsumers, "consumers reject", "have consumers that reject most messages",
		"Find out from the consumers' logs why they fail, and stop them meanwhile."},
	{HeldByGet, "held by a poller", "have messages that a client took with basic.get and still holds",
		"Restart the client or close its connection: what it holds goes back to the queue."},
	{UnlimitedPrefetch, "unlimited prefetch", "have consumers that fall behind with no prefetch limit",
		"Give the consumers a prefetch limit, and add more."},
	{HeldMessages, "messages held", "have consumers that hold messages for long",
		"Where the work can take that long, raise the queue's consumer-timeout, if it has one."},
	{FederationDown, "federation down", "fill for a federation link that is not connected",
		"Look at the links on the downstream cluster."},
	{NoConsumers, "no consumers", "grow with no consumers", "Start the consumers."},
	{SlowConsumers, "slow consumers", "have consumers that are too slow", "Add consumers, or make them faster."},
	{DeadLettersArrive, "dead letters arriving", "keep getting dead letters",
		"Find out from the consumers' logs why they fail. Once that is mended, replay sends the messages back."},
	{ExpiredBehindHead, "expired messages wait", "hold expired messages behind one that is not due",
		"Use one queue for each delay, since a message expires only at the head."},
	{OfflineSession, "offline sessions", "grow for MQTT clients that are offline",
		"Each client gets its messages when it connects again. If some may stay away, bound their queues with a policy."},
}

// findings folds the verdicts by kind and severity.
func findings(verdicts map[cluster.QueueID]cluster.Verdict, suspects []suspect) *cluster.Findings {
	unexamined := func(s suspect) bool { return s.rank != emptyRank && verdicts[s.QueueID].At.IsZero() }
	found := &cluster.Findings{Verdicts: verdicts, Unexamined: slice.Count(suspects, unexamined)}
	byKind := map[cluster.Mark][]cluster.Risk{}
	for _, verdict := range verdicts {
		if r := verdict.Risk; r.Kind != "" && !verdict.Secondary {
			mark := cluster.Mark{Kind: r.Kind, Severity: r.Severity}
			byKind[mark] = append(byKind[mark], r)
		}
	}
	for _, severity := range []cluster.Severity{cluster.Warning, cluster.Notice} {
		for _, w := range wordings {
			risks := byKind[cluster.Mark{Kind: string(w.kind), Severity: severity}]
			if len(risks) == 0 {
				continue
			}
			risk := risks[0]
			if len(risks) > 1 {
				queues := slice.FlatMap(risks, func(r cluster.Risk) []cluster.QueueRisk { return r.Queues })
				slices.SortFunc(queues, func(a, b cluster.QueueRisk) int { return a.Compare(b.QueueID) })
				risk = cluster.Risk{
					Kind: risk.Kind, Severity: severity, Summary: text.Count(len(risks), "queue") + " " + w.many,
					Remedy: w.remedy, Queues: queues,
				}
			}
			risk.Headline = w.headline
			found.Risks = append(found.Risks, risk)
		}
	}
	return found
}
