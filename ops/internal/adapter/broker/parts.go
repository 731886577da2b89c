package broker

import (
	"context"
	"fmt"

	"github.com/warren/warren/ops/cluster"
)

// Read fetches one part, without what is known already and still fresh. The patch is to be applied once.
func (c *Client) Read(
	ctx context.Context, part cluster.Part, want cluster.Want, known *cluster.Snapshot,
) (cluster.Patch, error) {
	switch part {
	case cluster.PartEndpoints:
		return c.readProbes(ctx)
	case cluster.PartHealth:
		failed, err := c.runChecks(ctx, lightChecks)
		return func(s *cluster.Snapshot) { s.FailedChecks = failed }, err
	case cluster.PartSlowHealth:
		failed, err := c.slowChecks(ctx)
		return func(s *cluster.Snapshot) { s.FailedSlowChecks = failed }, err
	case cluster.PartReach:
		reach, err := c.reach(ctx)
		return func(s *cluster.Snapshot) { s.Reach = reach }, err
	case cluster.PartOverview:
		overview, err := c.Overview(ctx)
		return func(s *cluster.Snapshot) {
			overview.Listeners, overview.Traffic = s.Overview.Listeners, s.Overview.Traffic
			s.Overview = overview
		}, err
	case cluster.PartListeners:
		overview, err := c.withListeners(ctx)
		return func(s *cluster.Snapshot) { s.Overview.Listeners = overview.Listeners }, err
	case cluster.PartTraffic:
		traffic, err := c.traffic(ctx, known.Overview.Traffic.History)
		return func(s *cluster.Snapshot) { s.Overview.Traffic = traffic }, err
	case cluster.PartRates:
		return c.allRates(ctx, want.Vhost)
	case cluster.PartShownRates:
		return c.shownRates(ctx, want, known)
	case cluster.PartNodes:
		nodes, err := c.Nodes(ctx)
		return func(s *cluster.Snapshot) { s.Nodes = nodes }, err
	case cluster.PartNodeDetails:
		details := c.nodeDetails(ctx, want.Nodes, known)
		return func(s *cluster.Snapshot) { s.NodeDetails = details }, nil
	case cluster.PartQueues:
		queues, err := c.Queues(ctx, want.Vhost)
		return func(s *cluster.Snapshot) { s.Queues = keepCounts(queues, s.Queues) }, err
	case cluster.PartBacklog:
		counts, err := c.counts(ctx, want)
		return func(s *cluster.Snapshot) { s.Queues = withCounts(s.Queues, counts) }, err
	case cluster.PartQueueStats:
		details, err := c.queueStats(ctx, want.Vhost)
		return func(s *cluster.Snapshot) { s.Details = mergeStats(details, s.Details) }, err
	case cluster.PartDetails:
		details, err := c.details(ctx, want)
		return func(s *cluster.Snapshot) { s.Details = mergeDetails(details, s, want) }, err
	case cluster.PartPolicies:
		policies, err := c.Policies(ctx)
		return func(s *cluster.Snapshot) { s.Policies = policies }, err
	case cluster.PartVhosts:
		vhosts, err := c.vhosts(ctx)
		return func(s *cluster.Snapshot) { s.Vhosts = vhosts }, err
	case cluster.PartVhostStates:
		states, err := c.vhostStates(ctx, known)
		return func(s *cluster.Snapshot) { s.VhostStates = states }, err
	case cluster.PartExchanges:
		exchanges, err := c.exchanges(ctx, want.Vhost)
		return func(s *cluster.Snapshot) { s.Exchanges = exchanges }, err
	case cluster.PartBindings:
		bindings, err := listBindings(ctx, c.api, within("bindings", want.Vhost))
		return func(s *cluster.Snapshot) { s.Bindings = bindings }, absentIsEmpty(err)
	case cluster.PartConsumers:
		consumers, err := list(ctx, c.api, within("consumers", want.Vhost), (*consumerRow).consumer)
		return func(s *cluster.Snapshot) { s.Consumers = consumers }, absentIsEmpty(err)
	case cluster.PartPublishers:
		publishers, err := c.publishers(ctx, want.Vhost)
		return func(s *cluster.Snapshot) { s.Publishers = publishers }, err
	case cluster.PartUnroutable:
		unroutable, err := c.unroutable(ctx, want.Vhost, known.Unroutable)
		return func(s *cluster.Snapshot) { s.Unroutable = unroutable }, err
	case cluster.PartChannels:
		channels, err := list(ctx, c.api, ofVhost(want.Vhost, "channels"), (*channelRow).channel)
		return func(s *cluster.Snapshot) { s.Channels = channels }, absentIsEmpty(err)
	case cluster.PartConnections:
		connections, err := c.Connections(ctx, want.Vhost)
		return func(s *cluster.Snapshot) { s.Connections = connections }, err
	case cluster.PartUsers:
		return c.readUsers(ctx)
	case cluster.PartLimits:
		return c.readLimits(ctx)
	case cluster.PartLimitUse:
		uses, err := c.limitUses(ctx)
		return func(s *cluster.Snapshot) { s.LimitUses = uses }, err
	case cluster.PartChurn:
		return c.readChurn(ctx)
	case cluster.PartFeatureFlags:
		flags, err := c.featureFlags(ctx)
		return func(s *cluster.Snapshot) { s.FeatureFlags = flags }, err
	case cluster.PartShovels:
		shovels, err := c.Shovels(ctx)
		return func(s *cluster.Snapshot) { s.Shovels = shovels }, err
	case cluster.PartRecords:
		return c.readRecords(ctx)
	}
	return nil, fmt.Errorf("no way to read %s", part)
}
