package kube

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

// readZones asks once for each host. Without the right the zones stay unknown.
func (c *Cluster) readZones(ctx context.Context, s *sighting) error {
	var hosts []string
	for _, p := range s.pods {
		if _, asked := s.zones[p.Host]; !asked && p.Host != "" {
			hosts, s.zones[p.Host] = append(hosts, p.Host), ""
		}
	}
	found, err := c.Hosts(ctx, hosts)
	if errors.Is(err, ErrForbidden) {
		return nil
	}
	for name, host := range found {
		s.zones[name] = host.Zone
	}
	for i, p := range s.pods {
		s.pods[i].Zone = cmp.Or(p.Zone, s.zones[p.Host])
	}
	return err
}

// Host is a node of Kubernetes.
type Host struct {
	Zone     string
	Cordoned bool
}

// Hosts has those of the names that exist.
func (c *Cluster) Hosts(ctx context.Context, names []string) (map[string]Host, error) {
	hosts := map[string]Host{}
	if len(names) == 0 {
		return hosts, nil
	}
	type host struct {
		Metadata metadata
		Spec     struct{ Unschedulable bool }
	}
	var found struct { // kubectl prints a list only for several names
		host
		Items []host
	}
	err := c.get(ctx, &found, slices.Concat([]string{"nodes", "--ignore-not-found", "--"}, names)...)
	for _, h := range append(found.Items, found.host) {
		if h.Metadata.Name != "" {
			hosts[h.Metadata.Name] = Host{h.Metadata.Labels[zoneLabel], h.Spec.Unschedulable}
		}
	}
	return hosts, err
}
