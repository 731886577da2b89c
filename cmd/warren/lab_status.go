package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kballard/go-shellquote"
	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/cobra"

	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/lab"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type labNodeJSON struct {
	Cluster string    `json:"cluster"`
	Name    string    `json:"name"`
	State   lab.State `json:"state"`
	Version string    `json:"version"`
	URL     string    `json:"url"`
	AMQPURL string    `json:"amqp_url"`
	// Endpoints are those of the protocol plugins that are enabled.
	Endpoints []lab.Endpoint `json:"endpoints,omitempty"`
	// Config is a config file with a context for the cluster, where there is one.
	Config string `json:"config,omitempty"`
}

func (l *labCommands) status() *cobra.Command {
	return &cobra.Command{
		Use: "status", Short: "List the lab's nodes and how to reach them", Args: takes(0, 0),
		RunE: l.inLab(func(_ context.Context, in *lab.Lab, _ []string) error {
			clusters, err := in.Clusters()
			if err != nil {
				return err
			}
			return l.showClusters(clusters...)
		}),
	}
}

func (l *labCommands) showClusters(clusters ...*lab.Cluster) error {
	nodes := slice.FlatMap(clusters, func(c *lab.Cluster) []*lab.Node { return c.Nodes })
	r := labReport(nodes).Section("")
	r.Say(text.Normal.If(len(nodes) > 0, "Log in as "+lab.User+", with the password "+lab.Password+"."))
	for _, c := range clusters {
		if c.Abandoned() {
			r.Say(text.Plainf("%s ended with the program that started it: `warren lab down %[1]s` deletes its data.", c.Name))
		} else if path := existingLabConfig(c); path != "" {
			r.Say(text.Plain("To point warren at " + c.Name + ":"))
			r.Add(resource.PlainCode("", "  export WARREN_CONFIG="+text.Command(path)))
		}
	}
	return l.present(r)
}

func labReport(nodes []*lab.Node) *resource.Report {
	described := []labNodeJSON{}
	var rows, plugins [][]string
	for _, node := range nodes {
		amqpPort := fmt.Sprint(":", node.Ports().AMQP)
		n := labNodeJSON{
			Cluster: node.Cluster.Name, Name: node.Name, State: node.State(), Version: node.Version(),
			URL: fmt.Sprint("http://127.0.0.1:", node.Ports().HTTP), AMQPURL: "amqp://127.0.0.1" + amqpPort,
			Endpoints: node.PluginEndpoints(), Config: existingLabConfig(node.Cluster),
		}
		described = append(described, n)
		rows = append(rows, []string{n.Cluster, n.Name, string(n.State), n.Version, n.URL, amqpPort})
		for _, e := range n.Endpoints {
			plugins = append(plugins, []string{n.Name, e.Name, e.URL})
		}
	}
	r := &resource.Report{JSON: described}
	r.Say(text.Normal.If(rows == nil, "The lab is empty. Start a cluster with `warren lab up`, or try `warren demo`."))
	r.Add(wholeRows(rows, "CLUSTER", "NODE", "STATE", "VERSION", "MANAGEMENT", "AMQP")...)
	return r.Section("").Add(wholeRows(plugins, "NODE", "PLUGIN", "ENDPOINT")...)
}

func labConfigPath(c *lab.Cluster) string { return filepath.Join(c.Dir, "config.toml") }

func existingLabConfig(c *lab.Cluster) string {
	if _, err := os.Stat(labConfigPath(c)); err != nil {
		return ""
	}
	return labConfigPath(c)
}

// writeLabConfig gives each cluster a context, in a file that goes when the first cluster does.
func writeLabConfig(in *lab.Lab, pairs map[string]config.Pair, kafka config.Kafka, clusters ...*lab.Cluster) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	file := config.File{Version: 1, Current: clusters[0].Name, Contexts: map[string]config.Context{}, Pairs: pairs}
	for _, c := range clusters {
		named := config.Context{URLs: c.URLs(), Kafka: kafka}
		if files := c.Certificates(); c.TLS {
			named.URLs = slice.Map(c.Nodes, (*lab.Node).TLSURL)
			named.CAFile, named.CertFile, named.KeyFile = files.CA, files.ClientCert, files.ClientKey
		}
		named.NodeCommand = shellquote.Join(self, "lab", "--dir", in.Dir, "exec")
		restart := text.Command(self, "lab", "--dir", in.Dir, "restart") + " {node}"
		named.Runbooks = map[string]map[string]string{"rolling-restart": {"restart": restart}}
		file.Contexts[c.Name] = named
	}
	data, err := toml.Marshal(file)
	if err != nil {
		return err
	}
	return os.WriteFile(labConfigPath(clusters[0]), data, 0o600)
}
