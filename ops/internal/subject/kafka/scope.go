package kafka

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// scope is what the requests share: which moves they are about, and where Kafka and the map file are.
type scope struct {
	// vhost is empty, for all, only when no exchange or queue is named.
	vhost, queue string
	// exchange is for a command that takes one. resolve adds it to exchanges.
	exchange  string
	exchanges []string
	mapFile   string
	flags     config.Kafka

	// resolve fills these in. access may lack brokers once a move has recorded them.
	access  config.Kafka
	choices *Map
}

func (s *scope) oneExchange(more ...command.Param) []command.Param {
	return slices.Concat([]command.Param{
		{Name: "exchange", Into: &s.exchange, Kind: command.Exchange, Positional: true, Required: true, Help: "the exchange"},
		s.vhostParam(),
	}, more, s.setupParams())
}

func (s *scope) anyExchanges(more ...command.Param) []command.Param {
	vhost := s.vhostParam()
	vhost.Default, vhost.Help = "", "the vhost (default: / for a named exchange, else all)"
	return slices.Concat([]command.Param{
		{Name: "exchange", Into: &s.exchanges, Kind: command.Exchange, Positional: true,
			Help: "the exchanges (default: all that are in use)"},
		vhost,
	}, more, s.setupParams())
}

func (s *scope) vhostParam() command.Param {
	return command.Param{Name: "vhost", Short: "p", Into: &s.vhost, Kind: command.Vhost, Default: "/", Help: "the vhost"}
}

func (s *scope) setupParams() []command.Param {
	k := &s.flags
	return []command.Param{
		{Name: "map", Into: &s.mapFile, Shape: "FILE", Common: true, Help: "the map file from warren kafka plan --write-map"},
		{Name: "brokers", Into: &k.Brokers, Shape: "HOST:PORT", Common: true,
			Help: "Kafka's brokers (or WARREN_KAFKA_BROKERS; default: those that the move began with)"},
		{Name: "kafka-tls", Into: &k.TLS, Help: "reach Kafka over TLS"},
		{Name: "kafka-ca", Into: &k.CAFile, Shape: "FILE", Help: "trust the CA in this PEM file for Kafka; implies TLS"},
		{Name: "kafka-cert", Into: &k.CertFile, Shape: "FILE", Help: "client certificate for Kafka, a PEM file"},
		{Name: "kafka-key", Into: &k.KeyFile, Shape: "FILE", Help: "that certificate's key, a PEM file"},
		{Name: "kafka-sasl", Into: &k.SASL, Shape: "MECHANISM",
			Help: "log in to Kafka with plain, scram-sha-256 or scram-sha-512"},
		{Name: "kafka-user", Into: &k.User, Shape: "NAME", Help: "the Kafka user"},
		{Name: "kafka-password-file", Into: &k.PasswordFile, Shape: "FILE",
			Help: "a file with that user's password (or WARREN_KAFKA_PASSWORD)"},
	}
}

// resolve reads the map file, and prefers a flag to the variable, and that to the context's settings.
func (s *scope) resolve(ofContext config.Kafka) (err error) {
	if s.exchange != "" {
		s.exchanges = []string{s.exchange}
	}
	if len(s.exchanges) > 0 {
		s.vhost = cmp.Or(s.vhost, "/")
	}
	flags, brokers := s.flags, cmp.Or(strings.Join(s.flags.Brokers, ","), os.Getenv("WARREN_KAFKA_BROKERS"))
	flags.Brokers = strings.FieldsFunc(brokers, func(r rune) bool { return r == ',' || r == ' ' })
	s.access = ofContext.OverriddenBy(flags)
	s.choices, err = readMap(s.mapFile)
	return err
}

// request makes another kafka command with the same setup, from pairs of a parameter's name and its value.
func (s *scope) request(verb string, pairs ...string) plan.Request {
	for _, p := range s.setupParams() {
		switch value := p.Into.(type) {
		case *string:
			pairs = append(pairs, p.Name, *value)
		case *[]string:
			pairs = append(pairs, p.Name, strings.Join(*value, ","))
		case *bool:
			if *value {
				pairs = append(pairs, p.Name, "true")
			}
		}
	}
	return command.Request("kafka "+verb, pairs...)
}

// selection is the moves that a request is about, with both of their sides.
type selection struct {
	rabbit *rabbitSide
	kafka  *kafkaSide
	moves  []*move
}

func (r *scope) selectMoves(o plan.Observation) (*selection, error) {
	rabbit, err := newRabbitSide(o, r.vhost, r.choices)
	if err != nil {
		return nil, err
	}
	s := &selection{rabbit: rabbit}
	if s.moves, err = rabbit.moves(r.vhost, o.Operator); err != nil {
		return nil, err
	}
	if err := s.narrow(r); err != nil {
		return nil, err
	}
	s.kafka = newKafkaSide(o.Kafka, r.access, s.moves)
	for _, m := range s.moves {
		m.kafka, m.tap = s.kafka, newTap(m)
	}
	return s, nil
}

func (r *scope) selectMove(o plan.Observation) (*move, error) {
	s, err := r.selectMoves(o)
	if err != nil {
		return nil, err
	}
	return s.moves[0], nil
}

// narrow keeps the moves of the named exchanges, else those that feed the named queue, else all that are in use.
func (s *selection) narrow(r *scope) error {
	var named []*move
	for _, typed := range r.exchanges {
		i := slices.IndexFunc(s.moves, func(m *move) bool { return m.includes(cluster.ExchangeName(typed)) })
		if i < 0 {
			return plan.BadInput("vhost %q on %s has no exchange %q; `warren kafka plan` lists the exchanges and their vhosts",
				r.vhost, s.rabbit.Context, typed)
		}
		if !slices.Contains(named, s.moves[i]) {
			named = append(named, s.moves[i])
		}
	}
	switch {
	case len(named) > 0:
		s.moves = named
	case r.queue != "":
		g := s.rabbit.layout.group(r.vhost, r.queue)
		s.moves = slice.Filter(s.moves, func(m *move) bool { return m.cutOf(r.queue) != nil || slices.Contains(m.groups, g) })
	default:
		s.moves = slice.Filter(s.moves, func(m *move) bool { return m.recorded || m.wave > 0 })
	}
	return nil
}

func (s *selection) String() string { return text.List(slice.Map(s.moves, (*move).label), 3) }

func (s *selection) members() []*Exchange {
	return slice.FlatMap(s.moves, func(m *move) []*Exchange { return m.members })
}

// plannedTopics are the exchanges' own, and those that their decisions propose.
func (s *selection) plannedTopics() (topics []string) {
	chosen := map[*Exchange]bool{}
	for _, x := range s.members() {
		chosen[x], topics = true, append(topics, x.Topics...)
	}
	for _, d := range s.rabbit.layout.Decisions {
		if d.Topic != "" && slices.ContainsFunc(d.exchanges, func(x *Exchange) bool { return chosen[x] }) {
			topics = append(topics, d.Topic)
		}
	}
	return slice.Distinct(topics)
}
