package transfer

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/inspect"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// mustRead is the Obstacle of whatever chooses among messages.
const mustRead = "warren must read each one"

// Choose is Deliver, or Run for a nil destination, for the selected among the messages that are ready now. Those
// that it passes over, or that the job's Transform leaves, stay in order and come no nearer to a delivery limit.
func Choose(
	ctx context.Context, env *run.Env, from cluster.QueueID, s *Selection, to *Destination, job mover.Job,
) (status mover.Status, err error) {
	c, err := newChooser(env, s)
	if err != nil {
		return status, err
	}
	others := &waiting{env: env, queue: from}
	defer others.unlock()
	if err := others.recover(ctx); err != nil {
		return status, err
	}
	if env.Resumed && c.byPlace && !job.Copies {
		return status, run.Refuse("an earlier attempt may have taken some of these messages, and others would then " +
			"pass for them; look at the queue, and choose again")
	}
	// After a lost link it might go past the backlog, and must not discard what has come since.
	job.BacklogOnly, job.Once = true, job.Once || to == nil && job.Open == nil
	sift := &sifting{others: others}
	if !s.IsZero() {
		job.Chooses, job.Once = c.chooses, job.Once || c.byPlace || job.Limit > 0
		job.Transform, sift.alone = c.noting(job.Transform), true
		sift.most = s.most() - s.gone
	}
	status, err = carry(ctx, env, from, to, job, sift)
	if c.byPlace && run.Stopped(ctx, err) {
		env.Note("Marks and positions have shifted, so this run cannot be resumed: look at the queue, and choose again")
	}
	s.gone += status.Taken()
	count(env, status)
	if !s.IsZero() {
		c.report(env, status.Taken(), status.Chosen(), err == nil && (job.Limit == 0 || job.Used(status) < job.Limit))
	}
	return status, err
}

// sifting is what Choose adds to a move.
type sifting struct {
	others *waiting
	// alone refuses a queue with other consumers. most, if above 0, is how many messages there are to find.
	alone bool
	most  int64
}

// fit gives a job what it needs of its source, as that is now.
func (s *sifting) fit(ctx context.Context, source *balance, job *mover.Job) error {
	if s.alone {
		if err := source.awaitAlone(ctx, s.others.env); err != nil {
			return err
		}
	}
	if source.Type == cluster.Quorum {
		job.Source.Waiting, job.Source.BeforeWaiting = s.others.name().Name, s.others.open
	}
	return nil
}

// place is where a message stood before any was taken.
type place struct {
	position int64
	digest   string
}

// chooser holds a Selection against the messages of one pass.
type chooser struct {
	*Selection
	where *inspect.Where
	now   time.Time
	// byPlace is true if taking a message changes what others are known by.
	byPlace      bool
	marked, seen map[string]bool
	// marker counts the messages that are like a marked one.
	marker inspect.Marker

	// earlier are those that an earlier pass took and this one has not yet gone by, and skipped how many it has.
	earlier []place
	skipped int64
	last    place

	undecided int64
	// doubt is why the first of those is.
	doubt error
}

func newChooser(env *run.Env, s *Selection) (*chooser, error) {
	where, err := inspect.Compile(s.Where, env.Access)
	c := &chooser{
		Selection: s, where: where, now: cmp.Or(s.At, time.Now()), byPlace: len(s.Marks) > 0 || where.Uses("position"),
		marked: slice.Set(s.Marks), seen: slice.Set(s.Seen), marker: inspect.Marker{}, earlier: slices.Clone(s.taken),
	}
	for _, mark := range s.Marks {
		c.marker[digestOf(mark)] = 0
	}
	slices.SortFunc(c.earlier, func(a, b place) int { return cmp.Compare(a.position, b.position) })
	return c, err
}

func (c *chooser) chooses(position int64, m *amqp.Message) bool {
	for ; len(c.earlier) > 0 && c.earlier[0].position == position+c.skipped; c.skipped++ {
		c.marker[c.earlier[0].digest]++
		c.earlier = c.earlier[1:]
	}
	return c.passes(inspect.At(position+c.skipped, m))
}

func (c *chooser) passes(m *inspect.Message) bool {
	if c.last = (place{position: m.Position}); len(c.Marks) > 0 {
		c.last.digest = inspect.Digest(m.Message)
		// Only those like a marked one are counted, which keeps memory flat.
		if _, alike := c.marker[c.last.digest]; !alike || !c.marked[c.marker.Mark(m.Message)] {
			return false
		}
	}
	matches, err := c.where.Match(m, c.now)
	if err != nil {
		c.undecided, c.doubt = c.undecided+1, cmp.Or(c.doubt, err)
	}
	return matches && (len(c.seen) == 0 || c.seen[inspect.Digest(m.Message)])
}

// noting wraps the transform, which sees each chosen message before the next is judged.
func (c *chooser) noting(next mover.Transform) mover.Transform {
	return func(m *amqp.Message) (mover.Decision, error) {
		decision, err := next(m)
		if c.byPlace && c.Twice && decision.Disposition != mover.Left {
			c.taken = append(c.taken, c.last)
		}
		return decision, err
	}
}

// report tells of what was meant and not found. complete is true if the pass looked for all.
func (c *chooser) report(env *run.Env, taken, matched int64, complete bool) {
	env.Count("matched", matched)
	if c.undecided > 0 {
		env.Warn("The expression could not be decided for %s, which %s: %s", text.Count(c.undecided, "message"),
			text.Agree(c.undecided, "stays", "stay"), text.Error(c.doubt))
	}
	lacking := int64(len(c.Marks)) - (c.gone - taken) - matched
	switch {
	case !complete:
	case lacking > 0:
		env.Conclude("%s of %s no longer in the queue", text.Number(lacking),
			text.Count(len(c.Marks), "marked message")+text.Agree(lacking, " was", " were"))
	case len(c.Seen) > 0 && !env.Resumed && c.gone-taken+matched < c.Most:
		gone := c.Most - (c.gone - taken + matched)
		env.Conclude("%s of the %s that the plan counted had left the queue", text.Number(gone),
			text.Count(c.Most, "message"))
	case c.undecided > 0:
		env.Conclude("Done, but for %s that could not be judged", text.Count(c.undecided, "message"))
	case c.gone+matched == 0 && !env.Resumed:
		env.Conclude("No message matched")
	}
}

// Pass shows see each message that is ready now, and takes none.
func Pass(ctx context.Context, env *run.Env, id cluster.QueueID, see func(*amqp.Message)) (mover.Status, error) {
	others := &waiting{env: env, queue: id}
	defer others.unlock()
	job := mover.Job{BacklogOnly: true, Once: true, Chooses: func(_ int64, m *amqp.Message) bool { see(m); return false }}
	return carry(ctx, env, id, nil, job, &sifting{others: others, alone: true})
}
