package actions

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/user"
	"slices"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/adapter/journal"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/watch"
	"github.com/warren/warren/ops/plan"
)

// Options say which cluster a Session is about, and how to reach it and others.
type Options struct {
	Config *config.File
	// Context and Flags choose the main cluster. Of Flags, the TLS files also serve targets given as URLs, and ReadOnly all.
	Context string
	Flags   config.Context
	Journal *journal.Journal
	// Recording stands in for the main cluster; plans can be made on it, and not run.
	Recording *cluster.Snapshot
	// WaitLimit, if set, bounds every wait of a run.
	WaitLimit time.Duration
}

// Session holds the connections of one console or command. It is safe for concurrent use.
// Wherever it takes a target, "" is the main cluster.
type Session struct {
	Runner   *Runner
	Recovery Recovery

	announcer *announcer
	options   Options
	operator  string
	main      *run.Conn

	mu    sync.Mutex
	conns map[string]*run.Conn
}

// Open checks the options. It touches no network.
func Open(options Options) (*Session, error) {
	access, err := options.Config.Access(options.Context, options.Flags)
	if err != nil {
		return nil, plan.BadInput("%w", err)
	}
	s := &Session{options: options, operator: operator(), main: run.Connect(access)}
	s.conns = map[string]*run.Conn{"": s.main, access.Target: s.main}
	s.announcer = &announcer{operator: s.operator}
	if !s.Recorded() { // the runs in a recording are not this journal's
		s.announcer.journal = options.Journal
	}
	s.Runner, s.Recovery = &Runner{s, s.announcer, options.WaitLimit}, Recovery{s}
	return s, nil
}

// Switch opens a Session on another context, with the same journal and read-only mode.
func (s *Session) Switch(name string) (*Session, error) {
	options := s.options
	options.Context, options.Flags, options.Recording = name, config.Context{ReadOnly: options.Flags.ReadOnly}, nil
	return Open(options)
}

func operator() string {
	name := cmp.Or(os.Getenv("SUDO_USER"), os.Getenv("USER"), "unknown")
	if u, err := user.Current(); err == nil && os.Getenv("SUDO_USER") == "" {
		name = u.Username
	}
	host, _ := os.Hostname()
	return name + "@" + host
}

// Config is the user's config.
func (s *Session) Config() *config.File { return s.options.Config }

// Journal is the record of runs.
func (s *Session) Journal() *journal.Journal { return s.options.Journal }

// Operator is user@host of the person at the keyboard.
func (s *Session) Operator() string { return s.operator }

// Target is what finds the main cluster again.
func (s *Session) Target() string { return s.main.Access.Target }

// ReadOnly reports whether writes to the main cluster are refused.
func (s *Session) ReadOnly() bool { return s.main.Access.ReadOnly || s.Recorded() }

// Recorded reports whether the main cluster is a recording.
func (s *Session) Recorded() bool { return s.options.Recording != nil }

// Learn notes the credentials in a URL, for a journaled plan or a record that names the cluster without them.
func (s *Session) Learn(target string) error {
	_, err := s.conn(target)
	return err
}

func (s *Session) conn(target string) (*run.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if conn, ok := s.conns[target]; ok {
		return conn, nil
	}
	access, err := s.access(target)
	if err != nil {
		return nil, plan.BadInput("%w", err)
	}
	if s.conns[access.Target] == nil {
		s.conns[access.Target] = run.Connect(access)
	}
	s.conns[target] = s.conns[access.Target]
	return s.conns[target], nil
}

func (s *Session) access(target string) (config.Access, error) {
	flags := config.Context{ReadOnly: s.options.Flags.ReadOnly}
	if !config.IsURL(target) {
		return s.Config().Access(target, flags)
	}
	given := s.options.Flags
	flags.URLs, flags.CAFile, flags.CertFile, flags.KeyFile = []string{target}, given.CAFile, given.CertFile, given.KeyFile
	access, err := s.Config().Access("", flags)
	if err != nil || access.Target != target {
		return access, err
	}
	// A stored target has no password. Take it from what is known about the same endpoint and user.
	for _, conn := range s.conns {
		if conn.Access.Shares(access) && conn.Access.User == access.User {
			return conn.Access, nil
		}
	}
	for _, name := range s.Config().Names() {
		if named, err := s.Config().Access(name, config.Context{ReadOnly: flags.ReadOnly}); err == nil && named.Shares(access) && named.User == access.User {
			return named, nil
		}
	}
	return access, nil
}

// Observe reads a cluster once. A part that fails is marked in its Readings. With
// an error for a cluster that could not be reached comes a Snapshot that says so.
func (s *Session) Observe(ctx context.Context, target string, want cluster.Want) (*cluster.Snapshot, error) {
	want.Parts = append(slices.Clip(want.Parts), cluster.PartOverview)
	return s.Extend(ctx, target, &cluster.Snapshot{}, want)
}

// Extend reads more of a cluster, on top of an earlier reading.
func (s *Session) Extend(ctx context.Context, target string, base *cluster.Snapshot, want cluster.Want) (*cluster.Snapshot, error) {
	if s.Recorded() && target == "" {
		return s.options.Recording, nil
	}
	conn, err := s.conn(target)
	if err != nil {
		return nil, err
	}
	return conn.Extend(ctx, base, want)
}

// Watch makes a watcher for a cluster; the caller runs it.
func (s *Session) Watch(target string) (*watch.Watcher, error) {
	if s.Recorded() && target == "" {
		return watch.Recorded(s.options.Recording), nil
	}
	conn, err := s.conn(target)
	if err != nil {
		return nil, err
	}
	return watch.New(conn.Broker), nil
}

// look says what to read from which cluster, for one role of an action.
type look struct {
	role   plan.Role
	target string
	want   cluster.Want
	// mayBeLost makes an unreachable cluster a fact in the Observation, not an error.
	mayBeLost bool
}

// observe reads the clusters at once. The overview and the records come with each.
func (s *Session) observe(ctx context.Context, looks ...look) (plan.Observation, error) {
	sides, errs := make([]plan.Side, len(looks)), make([]error, len(looks))
	var wg sync.WaitGroup
	for i, l := range looks {
		wg.Go(func() { sides[i], errs[i] = s.side(ctx, l) })
	}
	wg.Wait()
	o := plan.Observation{Now: time.Now(), Operator: s.operator, Sides: map[plan.Role]plan.Side{}}
	if s.Recorded() {
		o.Now = s.options.Recording.TakenAt
	}
	for i, l := range looks {
		o.Sides[l.role] = sides[i]
	}
	return o, cmp.Or(errs...)
}

// observeMain is observe for an action on the main cluster alone.
func (s *Session) observeMain(ctx context.Context, want cluster.Want) (plan.Observation, error) {
	return s.observe(ctx, look{role: plan.Main, want: want})
}

func (s *Session) side(ctx context.Context, l look) (plan.Side, error) {
	conn, err := s.conn(l.target)
	if err != nil {
		return plan.Side{}, err
	}
	l.want.Parts = append(slices.Clip(l.want.Parts), cluster.PartRecords)
	snapshot, err := s.Observe(ctx, l.target, l.want)
	if l.mayBeLost && errors.Is(err, ErrUnreachable) {
		err = nil
	}
	return plan.Side{Snapshot: snapshot, Target: conn.Access.Target, ReadOnly: conn.Access.ReadOnly, NodeCommand: conn.Tools.Available() || s.Recorded()}, err
}

// deepen adds parts or details to the main cluster, for when a first reading decides what else is needed.
func (s *Session) deepen(ctx context.Context, o plan.Observation, want cluster.Want) error {
	side := o.Main()
	if s.Recorded() && side.Snapshot == s.options.Recording {
		return nil
	}
	conn, err := s.conn(side.Target)
	if err != nil {
		return err
	}
	side.Snapshot, err = conn.Extend(ctx, side.Snapshot, want)
	o.Sides[plan.Main] = side
	return err
}
