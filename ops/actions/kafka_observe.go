package actions

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/subject/kafka"
	"github.com/warren/warren/ops/plan"
)

// KafkaStatus reads both sides of the moves to Kafka. It takes the arguments of KafkaStatusAction.
func (s *Session) KafkaStatus(ctx context.Context, args Args) (*kafka.Status, error) {
	args, err := KafkaStatusAction().Check(args)
	if err != nil {
		return nil, err
	}
	o, err := s.observeKafka(ctx, args, cluster.PartBacklog)
	if err != nil {
		return nil, err
	}
	request, err := kafkaRequest(o.KafkaSetup, args)
	if err != nil {
		return nil, err
	}
	return kafka.StatusOf(o, request)
}

// KafkaLayout is the plan for the whole move, under the map file of the same arguments. It asks Kafka nothing.
func (s *Session) KafkaLayout(ctx context.Context, args Args) (*kafka.Layout, error) {
	in := kafka.Input{Live: true}
	if path := args.Text("map"); path != "" {
		data, err := kafka.LoadMap(path)
		if err != nil {
			return nil, err
		}
		if in.Map, err = kafka.ParseMap(path, data); err != nil {
			return nil, err
		}
	}
	o, err := s.observeMain(ctx, kafka.Want(""))
	if err != nil {
		return nil, err
	}
	in.Snapshot = o.Sides[plan.Main].Snapshot
	if err := in.Snapshot.Missing(cluster.PartQueues, cluster.PartExchanges, cluster.PartBindings, cluster.PartPolicies); err != nil {
		return nil, err
	}
	return kafka.NewLayout(in)
}

func (s *Session) observeKafka(ctx context.Context, args Args, more ...cluster.Part) (o plan.Observation, err error) {
	setup := plan.KafkaSetup{Access: s.kafkaAccess(args)}
	if path := args.Text("map"); path != "" {
		if setup.Map, err = kafka.LoadMap(path); err != nil {
			return o, err
		}
	}
	request, err := kafkaRequest(setup, args)
	if err != nil {
		return o, err
	}
	want := kafka.Want(request.Vhost)
	want.Parts = append(want.Parts, more...)
	if o, err = s.observeMain(ctx, want); err != nil {
		return o, err
	}
	if o.KafkaSetup = setup; s.Recorded() {
		return o, nil
	}
	return o, kafka.Observe(ctx, s.main, &o, request)
}

// kafkaAccess prefers a flag to the variable, and that to the context.
func (s *Session) kafkaAccess(args Args) config.Kafka {
	brokers := cmp.Or(strings.Join(args["brokers"], ","), os.Getenv("WARREN_KAFKA_BROKERS"))
	return s.main.Access.Kafka.OverriddenBy(config.Kafka{
		Brokers: strings.FieldsFunc(brokers, func(r rune) bool { return r == ',' || r == ' ' }),
		TLS:     args.Bool("kafka-tls"), CAFile: args.Text("kafka-ca"), CertFile: args.Text("kafka-cert"), KeyFile: args.Text("kafka-key"),
		SASL: args.Text("kafka-sasl"), User: args.Text("kafka-user"), PasswordFile: args.Text("kafka-password-file"),
	})
}

func kafkaRequest(setup plan.KafkaSetup, args Args) (r kafka.Request, err error) {
	const mostMiB = 1 << 30
	r = kafka.Request{
		Vhost: args.Text("vhost"), Exchanges: args["exchange"], Queue: args.Text("queue"), Kafka: setup.Access,
		TapMessages: int64(intOf(args, "tap-messages")), TapBytes: int64(min(intOf(args, "tap-mib"), mostMiB)) << 20, Once: args.Bool("once"),
		MoveBacklog: args.Bool("move-backlog"), Wait: DurationOf(args, "wait"), Headers: map[string]string{},
		Retention: DurationOf(args, "retention"), LeaveUnconsumed: args.Bool("leave-unconsumed"),
	}
	if len(r.Exchanges) > 0 {
		r.Vhost = cmp.Or(r.Vhost, "/")
	}
	if len(args["tap-mib"]) > 0 && min(r.TapMessages, r.TapBytes) == 0 {
		return r, plan.BadInput("a tap must be bounded and hold something; give --tap-messages and --tap-mib of 1 or more")
	}
	if key := args.Text("key"); key != "" {
		r.Key = &key
	}
	for _, header := range args["header"] {
		name, value, ok := strings.Cut(header, "=")
		if !ok || name == "" {
			return r, plan.BadInput("--header %q has no name and value; write it as NAME=VALUE", header)
		}
		r.Headers[name] = value
	}
	if setup.Map != nil {
		r.Map, err = kafka.ParseMap(args.Text("map"), setup.Map)
	}
	return r, err
}
