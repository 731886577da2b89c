package broker

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
)

// exporter is one node's Prometheus endpoint. It takes no credentials, and gets none.
type exporter struct {
	url string
	// identity are labels that prove the port to be this node's, not another broker's on the same host.
	identity map[string]string
}

// findExporters lists an exporter for every node that listens at all, or fails.
func (c *Client) findExporters(ctx context.Context) ([]exporter, error) {
	overview, err := c.overview(ctx, "overview")
	if err != nil {
		return nil, err
	}
	label, value := "rabbitmq_cluster", overview.ClusterName
	if id := (struct{ Value string }{}); c.Get(ctx, clusterIDPath, &id) == nil {
		label, value = "rabbitmq_cluster_permanent_id", id.Value
	}
	var exporters []exporter
	for _, l := range overview.Listeners {
		if l.Protocol != "clustering" {
			continue
		}
		scheme, port := "https", listenerPort(overview, l.Node, "https/prometheus")
		if port == "" {
			scheme, port = "http", listenerPort(overview, l.Node, "http/prometheus")
		}
		if port == "" {
			return nil, fmt.Errorf("%s has no Prometheus port", l.Node)
		}
		host := cluster.Host(l.Node)
		if l.Node == overview.Node {
			host = c.inOrder()[0].url.Hostname()
		}
		exporters = append(exporters, exporter{
			url:      scheme + "://" + net.JoinHostPort(host, port) + "/metrics/detailed?family=queue_coarse_metrics",
			identity: map[string]string{"rabbitmq_node": l.Node, label: value},
		})
	}
	if len(exporters) == 0 {
		return nil, errors.New("the broker reports no listeners")
	}
	return exporters, nil
}

// scrape reads the backlogs from every exporter.
func (c *Client) scrape(ctx context.Context, exporters []exporter, vhost string) ([]countRow, error) {
	ctx, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	byNode := make([][]countRow, len(exporters))
	indexes := make([]int, len(exporters))
	for i := range indexes {
		indexes[i] = i
	}
	err := each(ctx, indexes, func(ctx context.Context, i int) error {
		target := exporters[i].url
		if vhost != "" {
			target += "&vhost=" + url.QueryEscape(vhost)
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
		if err != nil {
			return err
		}
		response, err := c.http.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		byNode[i], err = exporters[i].parse(http.MaxBytesReader(nil, response.Body, c.maxReply))
		return err
	})
	return slices.Concat(byNode...), err
}

// parse picks three metrics out of the text format, which a general parser would hold in memory whole.
func (e exporter) parse(body io.Reader) (rows []countRow, err error) {
	index, identified := map[string]int{}, false
	lines := bufio.NewScanner(body)
	for lines.Scan() {
		metric, rest, _ := strings.Cut(lines.Text(), "{")
		end := max(strings.LastIndex(rest, "} "), 0)
		labels := rest[:end]
		if metric == "rabbitmq_identity_info" {
			identified = true
			for name, want := range e.identity {
				identified = identified && labelValue(labels, name) == want
			}
		}
		kind, ok := strings.CutPrefix(metric, "rabbitmq_detailed_queue_messages")
		count, notNumber := strconv.ParseInt(strings.TrimPrefix(rest[end:], "} "), 10, 64)
		if !ok || notNumber != nil {
			continue
		}
		if _, seen := index[labels]; !seen {
			index[labels] = len(rows)
			id := cluster.QueueID{Vhost: labelValue(labels, "vhost"), Name: labelValue(labels, "queue")}
			rows = append(rows, countRow{QueueID: id, countedBy: e.identity["rabbitmq_node"]})
		}
		switch row := &rows[index[labels]]; kind {
		case "":
			row.Messages = cluster.Known(count)
		case "_ready":
			row.Ready = cluster.Known(count)
		case "_unacked":
			row.Unacked = cluster.Known(count)
		}
	}
	if !identified {
		return nil, errors.Join(lines.Err(), errors.New("the Prometheus port is not this node's"))
	}
	return rows, lines.Err()
}

func labelValue(labels, name string) string {
	for labels != "" {
		key, rest, _ := strings.Cut(labels, "=")
		quoted, err := strconv.QuotedPrefix(rest)
		if err != nil {
			break
		}
		if key == name {
			value, _ := strconv.Unquote(quoted) // QuotedPrefix has checked it
			return value
		}
		labels = strings.TrimPrefix(rest[len(quoted):], ",")
	}
	return ""
}
