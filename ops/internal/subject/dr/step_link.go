package dr

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

const (
	startLimit  = 30 * time.Second
	removeLimit = time.Minute
	// comebackLimit is several of a link's own attempts to reconnect.
	comebackLimit = 10 * time.Second
)

// putLink makes one queue's shovel on the standby, and waits until it runs.
type putLink struct {
	guard
	Queue string `json:"queue"`
	Mode  Mode   `json:"mode"`
	// Upstream has its addresses resolved.
	Upstream Upstream `json:"route"`
	// Exchange is the link's own. Without one it sends to the queue by name, which loses routing keys.
	Exchange string `json:"exchange,omitempty"`
	// Arguments are then those of the standby's queue, should the shovel ever have to declare it again.
	Arguments cluster.Table `json:"arguments,omitempty"`
	// Stamps has it note in each copy when that arrived, by which a watcher finds those that are processed.
	Stamps bool `json:"stamps,omitzero"`
}

// localURI is a shovel's way into a vhost of the cluster that runs it.
func localURI(vhost string) string { return "amqp:///" + escape(vhost) }

func (putLink) Kind() string { return "dr-link" }

func (s putLink) user() string { return cmp.Or(s.Upstream.User, linkUser(s.Vhost)) }

func (s putLink) Run(ctx context.Context, env *run.Env) error {
	if err := s.check(ctx, env.Conn); err != nil {
		return err
	}
	setup, err := run.Shared(env, "dr link", func() func() (linkSetup, error) {
		return sync.OnceValues(func() (linkSetup, error) { return s.setUp(ctx, env) })
	})()
	if err != nil {
		return err
	}
	definition := broker.ShovelSpec{
		SourceProtocol: "amqp091", SourceQueue: linkSource(s.Queue, s.Mode),
		SourcePredeclared: setup.version.AtLeast(4, 1, 0), DeleteAfter: "never",
		DestinationProtocol: "amqp091", DestinationURI: localURI(s.Vhost), DestinationExchange: s.Exchange,
		AckMode: "on-confirm", ReconnectDelay: new(2), Stamps: s.Stamps,
	}
	if s.Exchange == "" {
		definition.DestinationQueue, definition.DestinationArgs = s.Queue, s.Arguments
	}
	for _, address := range s.Upstream.Addresses {
		definition.SourceURIs = append(definition.SourceURIs, s.Upstream.uri(address, s.Vhost, s.user(), setup.password))
	}
	// A link comes back by itself once what it lacked is there, and to stop it then repeats what it has in flight.
	if s.definedAs(ctx, env, definition) && s.awaitRunning(ctx, env, comebackLimit) == nil {
		return nil
	}
	// The old shovel goes first, or its status would pass for the new one's.
	if err := (removeLink{s.guard, linkName(s.Queue), s.id(definition.SourceQueue)}).Run(ctx, env); err != nil {
		return err
	}
	if err := env.Broker.PutShovel(ctx, s.Vhost, linkName(s.Queue), definition); err != nil {
		return hidePassword(err, setup.password)
	}
	return hidePassword(s.awaitRunning(ctx, env, startLimit), setup.password)
}

func (s putLink) definedAs(ctx context.Context, env *run.Env, definition broker.ShovelSpec) bool {
	var stored struct{ Value broker.ShovelSpec }
	err := env.Broker.Get(ctx, broker.Path("parameters", "shovel", s.Vhost, linkName(s.Queue)), &stored)
	return err == nil && sameJSON(stored.Value, definition)
}

// hidePassword covers the broker's quoting of a URI in forms that redaction does not know.
func hidePassword(err error, password string) error {
	if err == nil || !strings.Contains(err.Error(), password) && !strings.Contains(err.Error(), escape(password)) {
		return err
	}
	return errors.New(strings.NewReplacer(password, text.Hidden, escape(password), text.Hidden).Replace(err.Error()))
}

// linkSetup is what all the links of a run have in common. It lives only in memory.
type linkSetup struct {
	password string
	version  cluster.Version
}

// setUp gives the links a user, and makes sure that their addresses lead to the primary.
func (s putLink) setUp(ctx context.Context, env *run.Env) (setup linkSetup, err error) {
	primary := env.Cluster(plan.Primary)
	shovels, err := primary.Broker.Shovels(ctx)
	if err != nil {
		return setup, err
	}
	if back := managedLinks(shovels, s.Vhost); len(back) > 0 {
		return setup, run.Refuse("%s has the link %s in the other direction, and messages would loop",
			primary.Access.Name, back[0].Name)
	}
	overview, err := env.Broker.Overview(ctx)
	if err != nil {
		return setup, err
	}
	// The other links keep working, since the password that they have stays.
	inUse, err := env.Broker.ShovelPassword(ctx, s.Vhost, linkPrefix, s.user())
	if err != nil {
		return setup, err
	}
	if s.Upstream.User == "" {
		setup = linkSetup{cmp.Or(inUse, rand.Text()), overview.Version}
		// Only the primary can know a new password, so to log in with it is to have reached the primary.
		if err := s.putUser(ctx, env, setup.password); err != nil || inUse == "" {
			return setup, hidePassword(err, setup.password)
		}
	} else {
		given, err := s.Upstream.password()
		if setup = (linkSetup{cmp.Or(given, inUse), overview.Version}); setup.password == "" {
			return setup, run.Refuse("%w", cmp.Or(err, s.Upstream.noPassword()))
		}
	}
	return setup, hidePassword(s.prove(ctx, env, setup.password), setup.password)
}

// putUser makes warren's link user, who can read the taps and the queues that are moved, and nothing else.
// Brokers ask for the right to configure even for the shovel's passive declaration.
func (s putLink) putUser(ctx context.Context, env *run.Env, password string) error {
	primary := env.Cluster(plan.Primary).Broker
	if err := primary.PutUser(ctx, cluster.User{Name: s.user(), Tags: []string{}}, password); err != nil {
		return err
	}
	r, err := s.stored(ctx, env.Conn)
	if r == nil {
		return cmp.Or(err, run.Refuse("the pair's record is gone; plan again"))
	}
	sources := "^" + regexp.QuoteMeta(tapPrefix)
	if r.uses(Move) {
		sources += "|" + cluster.ExactPattern(r.names(Move)...)
	}
	rights := cluster.Permission{User: s.user(), Vhost: s.Vhost, Configure: sources, Write: "^$", Read: sources}
	return primary.PutPermission(ctx, rights)
}

func (s putLink) awaitRunning(ctx context.Context, env *run.Env, limit time.Duration) error {
	var now link
	err := env.Until(ctx, limit, "the link to start", func(ctx context.Context) (_ bool, err error) {
		now.Shovel, err = readShovel(ctx, env, s.Vhost, linkName(s.Queue))
		return now.Defined && now.running(), err
	})
	if errors.Is(err, run.ErrTimedOut) {
		return s.notStarted(env, now)
	}
	return err
}

func (s putLink) notStarted(env *run.Env, l link) error {
	return fmt.Errorf("the link did not start (%s). Check that the nodes of %s reach %s (--link-address), "+
		"trust its certificate (--link-ca-file), and may log in as %s; their logs say which. Then run this again",
		l.state(), env.Access.Name, text.List(s.Upstream.Addresses, 3), s.user())
}

// readShovel gives a shovel as it is after the call began. An absent one is the zero Shovel.
func readShovel(ctx context.Context, env *run.Env, vhost, name string) (cluster.Shovel, error) {
	// The lanes of a run share one reading, since the broker lists all shovels at once.
	type list = sharedReading[[]cluster.Shovel]
	shovels, err := run.Shared(env, "dr shovels of "+env.Access.Target, func() *list { return &list{} }).
		get(func() ([]cluster.Shovel, error) { return env.Broker.Shovels(ctx) })
	for _, s := range shovels {
		if s.Vhost == vhost && s.Name == name {
			return s, err
		}
	}
	return cluster.Shovel{}, err
}
