package transfer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/inspect"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const (
	checkMatches = "matches"
	sampled      = 3
)

// Selection says which of a queue's messages are meant: those that have one of the marks, if there
// are any, and satisfy the expression. An empty one means all.
type Selection struct {
	Where string   `json:"where,omitempty"`
	Marks []string `json:"marks,omitempty"`
	// Most is how many the plan counted, if it saw the whole queue. The run looks no further once it has them.
	Most int64 `json:"most,omitzero"`
	// Seen has the digests of those, where no mark names them. The run takes no other.
	Seen []string `json:"seen,omitempty"`
	// At is the moment from which ages count, so that a resumed run takes no more than was confirmed.
	At time.Time `json:"at,omitzero"`

	// Twice is for a step that passes over the queue again, and must know the messages as its first pass did.
	Twice bool `json:"-"`

	preview *preview
	// gone is how many this attempt has taken out, and taken where they stood.
	gone  int64
	taken []place
}

// preview is a Selection held against a look. Without a look, lack says why.
type preview struct {
	look      *inspect.Look
	lack      error
	matched   []*inspect.Message
	sample    []string
	undecided int
	// doubt is why the first of those is.
	doubt error
	// byArrival is true if it rests on times that only the look has.
	byArrival bool
	// signed counts the others that have a user_id with which warren's user may not publish.
	signed int
}

func (s *Selection) IsZero() bool { return s.Where == "" && len(s.Marks) == 0 }

// most is how many messages there are to find, or 0 for any number.
func (s *Selection) most() int64 { return cmp.Or(s.Most, int64(len(s.Marks))) }

// Matched are the messages that the plan has seen to match.
func (s *Selection) Matched() []*inspect.Message {
	if s.preview == nil {
		return nil
	}
	return s.preview.matched
}

// Spent reports whether this attempt has taken all that there was to find.
func (s *Selection) Spent() bool { return s.most() > 0 && s.gone >= s.most() }

func (s *Selection) Params() []command.Param {
	return []command.Param{
		{Name: "where", Into: &s.Where, Kind: command.Condition, Common: true,
			Help: `only the messages that match, such as origin == "billing"; see warren messages --help`},
		{Name: "mark", Into: &s.Marks, Shape: "MARK", Help: "only the message with this mark, as warren messages shows it"},
	}
}

// Args are the pairs that give a request this selection.
func (s *Selection) Args() []string {
	pairs := []string{"where", s.Where}
	for _, mark := range s.Marks {
		pairs = append(pairs, "mark", mark)
	}
	return pairs
}

// Of words the messages that are meant, such as "the marked message of shop/orders".
func (s *Selection) Of(id cluster.QueueID) string {
	switch n := len(s.Marks); {
	case s.Where != "", n > 0 && !s.At.IsZero():
		return "the matching messages of " + id.String()
	case n == 1:
		return "the marked message of " + id.String()
	case n > 1:
		return "the " + text.Count(n, "marked message") + " of " + id.String()
	}
	return "the messages of " + id.String()
}

// Observe refuses a faulty selection, and tries a sound one on the messages that can be seen without effect.
func (s *Selection) Observe(ctx context.Context, c *observe.Clusters, o plan.Observation, id cluster.QueueID) error {
	conn, side := c.MainConn(), o.Main()
	where, err := inspect.Compile(s.Where, conn.Access)
	if err = cmp.Or(err, inspect.CheckMarks(s.Marks)); err != nil {
		return err
	}
	s.Marks, s.preview = slice.Distinct(s.Marks), &preview{}
	if where.Uses("age") {
		s.At = o.Now.UTC()
	}
	q, exists := side.Queue(id)
	if _, waiting := side.Waiting(id); s.IsZero() || !exists || c.Recorded() || waiting ||
		q.Ready == cluster.Known[int64](0) {
		return nil
	}
	p, viewer := s.preview, inspect.NewViewer(conn.Access)
	if p.look, p.lack = inspect.Preview(ctx, conn, q); p.lack != nil {
		p.look = nil
		return ctx.Err()
	}
	marked := slice.Set(s.Marks)
	for _, m := range p.look.Messages {
		p.byArrival = p.byArrival || where.Uses("age") && !m.Arrived.IsZero() && !inspect.HasOwnTime(m.Message)
		if len(marked) > 0 && !marked[m.Mark] {
			continue
		}
		if matches, err := where.Match(m, o.Now); err != nil {
			p.undecided, p.doubt = p.undecided+1, cmp.Or(p.doubt, err)
		} else if matches {
			p.matched = append(p.matched, m)
		}
	}
	for _, m := range p.matched[:min(len(p.matched), sampled)] {
		p.sample = append(p.sample, viewer.Line(m, o.Now).String())
	}
	return p.countSigned(ctx, conn)
}

func (p *preview) countSigned(ctx context.Context, conn *run.Conn) error {
	chosen := slice.Set(p.matched)
	others := slice.Filter(p.look.Messages, func(m *inspect.Message) bool { return m.UserId != "" && !chosen[m] })
	if len(others) == 0 {
		return nil
	}
	user, may, err := conn.Broker.MayImpersonate(ctx)
	p.signed = slice.Count(others, func(m *inspect.Message) bool { return !may && m.UserId != user })
	return err
}

// first reports whether the matches are at the head, with no other before them.
func (p *preview) first() bool {
	return p != nil && p.look != nil && slices.Equal(p.matched, p.look.Messages[:len(p.matched)])
}

// Check tells the plan how many messages match, and judges what becomes of the others. It returns that
// count where it is known, and completes the selection for its step. It needs Observe first.
func (s *Selection) Check(p *plan.Plan, o plan.Observation, id cluster.QueueID) (matches cluster.Opt[int64]) {
	q, exists := o.Main().Queue(id)
	if !exists {
		return matches
	}
	matches = q.Ready
	if waiting, ok := o.Main().Waiting(id); ok {
		p.Note("First %s, which an earlier run left in %s, go back.", cluster.Amount(waiting.Messages, "message"),
			waiting.Name)
		matches = cluster.Opt[int64]{}
	}
	if s.IsZero() || matches == cluster.Known[int64](0) {
		return matches
	}
	switch matches = s.count(p, q); {
	case matches == cluster.Known[int64](0):
	case matches.Known && s.preview.first() && q.Consumers == cluster.Known[int64](0):
		p.Pass(checkOrder, "They are at the head of the queue, so no other message is touched")
	case q.Type == cluster.Quorum && s.preview != nil && s.preview.signed > 0:
		p.Block("user-id", "give warren's user the impersonator tag, or accept this if no consumer reads user_id",
			"%s of the others would come back with their user_id in the header %s, since warren may not publish as that user",
			text.Number(s.preview.signed), amqp.UserHeader)
		fallthrough
	default:
		CheckStaying(p, o, id)
	}
	return matches
}

func (s *Selection) count(p *plan.Plan, q *cluster.Queue) (matches cluster.Opt[int64]) {
	seen := s.preview
	if seen == nil || seen.look == nil {
		s.uncounted(p, q)
		return matches
	}
	n, examined := int64(len(seen.matched)), int64(len(seen.look.Messages))
	whole := seen.look.Whole() && q.Ready.Known && q.Ready.Value <= examined && seen.undecided == 0
	if p.Sample = seen.sample; p.Counts == nil {
		p.Counts = map[string]int64{}
	}
	p.Counts["matched"], p.Counts["examined"] = n, examined
	said := text.Number(n) + " of all " + text.Count(examined, "message")
	if examined < q.Ready.Value {
		said = text.Number(n) + " of the first " + text.Number(examined) + " of " + text.Count(q.Ready.Value, "message")
	}
	said += text.Agree(n, " matches", " match")

	if seen.undecided > 0 {
		p.Warn("undecided", "", "The expression cannot be decided for %s: %s",
			text.Count(seen.undecided, "message"), text.Error(seen.doubt))
	}
	switch lacking := int64(len(s.Marks)) - n; {
	case seen.byArrival && n == 0 && !whole:
		p.Refuse(checkMatches, "choose them by something other than age",
			"%s, and the rest have no time of their own", said)
	case whole && n == 0 && len(s.Marks) > 0:
		p.Refuse(checkMatches, "look at the queue again", "What was marked is no longer in %s", q.QueueID)
	case whole && lacking > 0:
		p.Warn(checkMatches, "", "%s; %s no longer there", said, text.CountVerb(lacking, "marked message", "is", "are"))
	case seen.byArrival && !whole:
		p.Warn(checkMatches, "run this again for more",
			"%s. Only those are taken, since the age of the rest is not known", said)
	case whole, len(s.Marks) > 0 && lacking == 0:
		p.Pass(checkMatches, "%s", said)
		whole = true
	default:
		p.Warn(checkMatches, "", "%s; the rest are judged as the run meets them", said)
	}
	if seen.byArrival && n > 0 { // the run cannot see when they arrived
		s.Where, s.Marks = "", slice.Map(seen.matched, func(m *inspect.Message) string { return m.Mark })
	}
	if whole || seen.byArrival {
		s.Most, matches = n, cluster.Known(n)
	}
	if whole && len(s.Marks) == 0 {
		s.Seen = slice.Distinct(slice.Map(seen.matched, func(m *inspect.Message) string { return digestOf(m.Mark) }))
	}
	return matches
}

func digestOf(mark string) string {
	digest, _, _ := strings.Cut(mark, ".")
	return digest
}

func (s *Selection) uncounted(p *plan.Plan, q *cluster.Queue) {
	if len(s.Marks) > 0 {
		p.Pass(checkMatches, "At most %s will be taken, found by content", text.Count(len(s.Marks), "message"))
		return
	}
	check := plan.Check{ID: checkMatches, Verdict: plan.Warn, Summary: "How many messages match is not known yet"}
	switch seen := s.preview; {
	case seen == nil || seen.lack == nil:
	case q.Type == cluster.Quorum && errors.Is(seen.lack, inspect.ErrHasEffect):
		check.Remedy = "with a node command, such as --node-command 'ssh {host} sudo', the plan counts them"
	case errors.Is(seen.lack, inspect.ErrHasEffect):
		const deepest = 2000
		depth := strconv.FormatInt(min(q.Ready.Or(deepest), deepest), 10)
		p.First = new(command.Request("messages", "queue", q.Name, "vhost", q.Vhost, "where", s.Where, "limit", depth))
		check.Summary += ", since counting them would mark them as redelivered"
		check.Remedy = "count them first: " +
			text.Command("warren", "messages", q.Name, "--vhost", q.Vhost, "--limit", depth, "--where", s.Where)
	default:
		check.Summary += ": " + text.Error(seen.lack)
	}
	p.Check(check)
}
