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
func (c metricsAPI) findExporters(ctx context.Context) ([]exporter, error) {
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
		address := scheme + "://" + net.JoinHostPort(host, port)
		if c.route != nil {
			address = c.routedExporter(ctx, l.Node)
		}
		exporters = append(exporters, exporter{address, map[string]string{"rabbitmq_node": l.Node, label: value}})
	}
	if len(exporters) == 0 {
		return nil, errors.New("the broker reports no listeners")
	}
	return exporters, nil
}

// sample is one line of the text format, which a general parser would hold in memory whole.
type sample struct {
	metric, labels string
	value          int64
}

func (c metricsAPI) scrapeAll(ctx context.Context, exporters []exporter, path, prefix string) ([][]sample, error) {
	return gather(ctx, exporters, func(ctx context.Context, e exporter) ([][]sample, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.url+path, nil)
		if err != nil {
			return nil, err
		}
		response, err := c.http.Do(request)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		samples, err := e.parse(http.MaxBytesReader(nil, response.Body, c.maxReply), prefix)
		return [][]sample{samples}, err
	})
}

func (e exporter) parse(body io.Reader, prefix string) (samples []sample, err error) {
	identified := false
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
		metric, wanted := strings.CutPrefix(metric, prefix)
		value, notNumber := strconv.ParseFloat(strings.TrimPrefix(rest[end:], "} "), 64)
		if wanted && notNumber == nil && value >= 0 {
			samples = append(samples, sample{metric, labels, int64(value)})
		}
	}
	if !identified {
		return nil, errors.Join(lines.Err(), errors.New("the Prometheus port is not this node's"))
	}
	return samples, lines.Err()
}

// scrape reads the backlogs from every exporter.
func (c metricsAPI) scrape(ctx context.Context, exporters []exporter, want cluster.Want) (rows []countRow, err error) {
	ctx, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	path := "/metrics/detailed?family=queue_coarse_metrics"
	if want.ConsumerCounts {
		path += "&family=queue_consumer_count"
	}
	if want.Vhost != "" {
		path += "&vhost=" + url.QueryEscape(want.Vhost)
	}
	scraped, err := c.scrapeAll(ctx, exporters, path, "rabbitmq_detailed_queue_")
	if err != nil {
		return nil, err
	}
	for i, samples := range scraped {
		index := map[string]int{}
		for _, s := range samples {
			if s.metric != "consumers" && !strings.HasPrefix(s.metric, "messages") {
				continue
			}
			if _, seen := index[s.labels]; !seen {
				index[s.labels] = len(rows)
				id := cluster.QueueID{Vhost: labelValue(s.labels, "vhost"), Name: labelValue(s.labels, "queue")}
				rows = append(rows, countRow{QueueID: id, countedBy: exporters[i].identity["rabbitmq_node"]})
			}
			switch row := &rows[index[s.labels]]; s.metric {
			case "consumers":
				row.consumers = cluster.Known(s.value)
			case "messages":
				row.Messages = cluster.Known(s.value)
			case "messages_ready":
				row.Ready = cluster.Known(s.value)
			case "messages_unacked":
				row.Unacked = cluster.Known(s.value)
			}
		}
	}
	return rows, nil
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
