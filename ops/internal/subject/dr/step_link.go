package dr

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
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
	// Route has its addresses resolved.
	Route Route `json:"route"`
	// Exchange is the link's own. Without one it sends to the queue by name, which loses routing keys.
	Exchange string `json:"exchange,omitempty"`
	// Arguments are then those of the standby's queue, should the shovel ever have to declare it again.
	Arguments cluster.Table `json:"arguments,omitempty"`
}

type shovelDefinition struct {
	SourceProtocol      string        `json:"src-protocol"`
	SourceURIs          []string      `json:"src-uri"`
	SourceQueue         string        `json:"src-queue"`
	SourcePredeclared   bool          `json:"src-predeclared,omitzero"`
	DeleteAfter         string        `json:"src-delete-after"`
	DestinationProtocol string        `json:"dest-protocol"`
	DestinationURI      string        `json:"dest-uri"`
	DestinationQueue    string        `json:"dest-queue,omitempty"`
	DestinationExchange string        `json:"dest-exchange,omitempty"`
	DestinationArgs     cluster.Table `json:"dest-queue-args,omitempty"`
	AckMode             string        `json:"ack-mode"`
	ReconnectDelay      int           `json:"reconnect-delay"`
}

// localURI is a shovel's way into a vhost of the cluster that runs it.
func localURI(vhost string) string { return "amqp:///" + escape(vhost) }

func (putLink) Kind() string { return "dr-link" }

func (s putLink) source() string {
	if s.Mode == Copy {
		return tapName(s.Queue)
	}
	return s.Queue
}

func (s putLink) user() string { return cmp.Or(s.Route.User, linkUser(s.Vhost)) }

func (s putLink) Run(ctx context.Context, env *run.Env) error {
	if err := s.holds(ctx, env.Conn); err != nil {
		return err
	}
	shared, err := run.Shared(env, "dr link", func() func() (linkSetup, error) {
		return sync.OnceValues(func() (linkSetup, error) { return s.setUp(ctx, env) })
	})()
	if err != nil {
		return err
	}
	if err := s.admit(ctx, env); err != nil {
		return err
	}
	if !shared.unique {
		if err := run.Shared(env, "dr link proof", func() func() error {
			return sync.OnceValue(func() error { return s.prove(ctx, env, shared.password) })
		})(); err != nil {
			return hide(err, shared.password)
		}
	}
	definition := shovelDefinition{
		SourceProtocol: "amqp091", SourceQueue: s.source(), SourcePredeclared: shared.version.AtLeast(4, 1, 0), DeleteAfter: "never",
		DestinationProtocol: "amqp091", DestinationURI: localURI(s.Vhost), DestinationExchange: s.Exchange,
		AckMode: "on-confirm", ReconnectDelay: 2,
	}
	if s.Exchange == "" {
		definition.DestinationQueue, definition.DestinationArgs = s.Queue, s.Arguments
	}
	for _, address := range s.Route.Addresses {
		definition.SourceURIs = append(definition.SourceURIs, s.Route.uri(address, s.Vhost, s.user(), shared.password))
	}
	// A link comes back by itself once what it lacked is there, and to stop it then repeats what it has in flight.
	if s.definedAs(ctx, env, definition) && s.awaitRunning(ctx, env, comebackLimit) == nil {
		return nil
	}
	// The old shovel goes first, or its status would pass for the new one's.
	if err := (removeLink{s.guard, linkName(s.Queue), cluster.QueueID{Vhost: s.Vhost, Name: s.source()}}).Run(ctx, env); err != nil {
		return err
	}
	if err := env.Broker.PutShovel(ctx, s.Vhost, linkName(s.Queue), definition); err != nil {
		return hide(err, shared.password)
	}
	return hide(s.awaitRunning(ctx, env, startLimit), shared.password)
}

func (s putLink) definedAs(ctx context.Context, env *run.Env, definition shovelDefinition) bool {
	var stored struct{ Value shovelDefinition }
	err := env.Broker.Get(ctx, broker.Path("parameters", "shovel", s.Vhost, linkName(s.Queue)), &stored)
	return err == nil && sameJSON(stored.Value, definition)
}

// hide covers the broker's quoting of a URI in forms that redaction does not know.
func hide(err error, password string) error {
	if err == nil || !strings.Contains(err.Error(), password) && !strings.Contains(err.Error(), escape(password)) {
		return err
	}
	return errors.New(strings.NewReplacer(password, "***", escape(password), "***").Replace(err.Error()))
}

// linkSetup is what all the links of a run have in common. It lives only in memory.
type linkSetup struct {
	password string
	version  cluster.Version
	// unique is true for a password that only the primary can know, so that to log in is to have reached it.
	unique bool
}

func (s putLink) setUp(ctx context.Context, env *run.Env) (setup linkSetup, err error) {
	primary := env.Cluster(plan.Primary)
	shovels, err := primary.Broker.Shovels(ctx)
	if err != nil {
		return setup, err
	}
	if back := managedLinks(plan.Side{Snapshot: &cluster.Snapshot{Shovels: shovels}}, s.Vhost); len(back) > 0 {
		return setup, run.Refuse("%s has the link %s in the other direction, and messages would loop", primary.Access.Name, back[0].Name)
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
	if s.Route.User == "" {
		setup = linkSetup{cmp.Or(inUse, rand.Text()), overview.Version, inUse == ""}
		return setup, hide(primary.Broker.PutUser(ctx, cluster.User{Name: s.user(), Tags: []string{}}, setup.password), setup.password)
	}
	given, err := s.Route.password()
	if setup = (linkSetup{cmp.Or(given, inUse), overview.Version, false}); setup.password == "" {
		return setup, run.Refuse("%w", cmp.Or(err, s.Route.noPassword()))
	}
	return setup, nil
}

// admit lets warren's link user read the taps and the queues that are moved, and nothing else.
// Brokers ask for the right to configure even for the shovel's passive declaration.
func (s putLink) admit(ctx context.Context, env *run.Env) error {
	if s.Route.User != "" {
		return nil
	}
	return run.Shared(env, "dr link rights", func() func() error {
		return sync.OnceValue(func() error {
			r, err := s.stored(ctx, env.Conn)
			if r == nil {
				return cmp.Or(err, run.Refuse("the pair's record is gone; plan again"))
			}
			sources := "^" + regexp.QuoteMeta(tapPrefix)
			if moved := r.names(Move); len(moved) > 0 {
				sources += "|" + cluster.ExactPattern(moved...)
			}
			return env.Cluster(plan.Primary).Broker.PutPermission(ctx, cluster.Permission{User: s.user(), Vhost: s.Vhost, Configure: sources, Write: "^$", Read: sources})
		})
	})()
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
	return fmt.Errorf("the link did not start (%s). Check that the nodes of %s reach %s (--link-address), trust its certificate (--link-ca-file), "+
		"and may log in as %s; their logs say which. Then run this again", l.state(), env.Access.Name, text.List(s.Route.Addresses, 3), s.user())
}

// shovelList lets the lanes of a run share one reading, since the broker lists all shovels at once.
type shovelList struct {
	mu      sync.Mutex
	began   time.Time
	shovels []cluster.Shovel
	err     error
}

// readShovel gives a shovel as it is after the call began. An absent one is the zero Shovel.
func readShovel(ctx context.Context, env *run.Env, vhost, name string) (cluster.Shovel, error) {
	asked := time.Now()
	list := run.Shared(env, "dr shovels of "+env.Access.Target, func() *shovelList { return &shovelList{} })
	list.mu.Lock()
	defer list.mu.Unlock()
	if !list.began.After(asked) {
		list.began = time.Now()
		list.shovels, list.err = env.Broker.Shovels(ctx)
	}
	if i := slices.IndexFunc(list.shovels, func(s cluster.Shovel) bool { return s.Vhost == vhost && s.Name == name }); i >= 0 {
		return list.shovels[i], list.err
	}
	return cluster.Shovel{}, list.err
}
