package broker

import (
	"context"
	"errors"
	"net/http"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Federation is a cluster's upstreams, each as a Link without a state, their sets, and the links that there are.
type Federation struct {
	Told
	Upstreams, Links []cluster.Link
	// Sets has the names of a set's upstreams, by its vhost and name.
	Sets map[[2]string][]string
}

type upstreamRow struct {
	Vhost string `json:"vhost"`
	Name  string `json:"name"`
	Value struct {
		URIs           uris                `json:"uri"`
		AckMode        cluster.Opt[string] `json:"ack-mode"`
		ReconnectDelay cluster.Opt[int64]  `json:"reconnect-delay"`
		Prefetch       cluster.Opt[int64]  `json:"prefetch-count"`
	} `json:"value"`
}

func (r *upstreamRow) link() cluster.Link {
	return cluster.Link{
		Kind: cluster.FederationLink, Vhost: r.Vhost, Name: r.Name, Defined: true,
		Source: cluster.LinkEnd{URIs: r.Value.URIs}, AckMode: r.Value.AckMode.Or("on-confirm"),
		ReconnectDelay: cluster.Known(r.Value.ReconnectDelay.Or(linkDelay)),
		Prefetch:       cluster.Known(r.Value.Prefetch.Or(linkPrefetch)),
	}
}

type upstreamSetRow struct {
	Vhost string          `json:"vhost"`
	Name  string          `json:"name"`
	Value []cluster.Table `json:"value"`
}

type federationRow struct {
	Vhost            string `json:"vhost"`
	Upstream         string `json:"upstream"`
	ID               string `json:"id"`
	Node             string `json:"node"`
	Status           string `json:"status"`
	Error            string `json:"error"`
	Timestamp        string `json:"timestamp"`
	URIs             uris   `json:"uri"`
	Exchange         string `json:"exchange"`
	Queue            string `json:"queue"`
	UpstreamExchange string `json:"upstream_exchange"`
	UpstreamQueue    string `json:"upstream_queue"`
}

func (r *federationRow) link() cluster.Link {
	return cluster.Link{
		Kind: cluster.FederationLink, Vhost: r.Vhost, Name: r.Upstream, ID: r.ID, Node: r.Node,
		State: r.Status, Reason: text.ErlangReason(r.Error), Since: linkTime(r.Timestamp),
		Source:      cluster.LinkEnd{URIs: r.URIs, Exchange: r.UpstreamExchange, Queue: r.UpstreamQueue},
		Destination: cluster.LinkEnd{Local: true, Vhost: r.Vhost, Exchange: r.Exchange, Queue: r.Queue},
	}
}

// Federation asks for links only where there may be any, since the broker goes through every channel to list them.
func (c shovelsAPI) Federation(ctx context.Context) (f Federation, err error) {
	f.Upstreams, err = list(ctx, c.api, "parameters/federation-upstream", (*upstreamRow).link)
	if f.Definitions = !errors.Is(err, ErrDenied); f.Definitions {
		if absentIsEmpty(err) != nil || len(f.Upstreams) == 0 {
			return f, absentIsEmpty(err)
		}
		sets, err := list(ctx, c.api, "parameters/federation-upstream-set", same[upstreamSetRow])
		if absentIsEmpty(err) != nil {
			return f, err
		}
		f.Sets = map[[2]string][]string{}
		for _, set := range sets {
			f.Sets[[2]string{set.Vhost, set.Name}] = slice.Map(set.Value, func(t cluster.Table) string {
				return t.Text("upstream")
			})
		}
	}
	const columns = "vhost,upstream,id,node,status,error,timestamp,uri,exchange,queue,upstream_exchange,upstream_queue"
	f.Links, err = list(ctx, c.api, "federation-links?columns="+columns, (*federationRow).link)
	f.Status, err = Found(err)
	return f, err
}

func (c shovelsAPI) RestartFederationLink(ctx context.Context, l cluster.Link) error {
	return c.Write(ctx, http.MethodDelete, Path("federation-links", "vhost", l.Vhost, l.ID, l.Node, "restart"), nil)
}
