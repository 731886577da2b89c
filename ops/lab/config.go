package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

var standardPlugins = []string{
	"rabbitmq_management", "rabbitmq_shovel", "rabbitmq_shovel_management", "rabbitmq_prometheus", "rabbitmq_stream",
}

// frugalVM keeps many Erlang VMs from spinning on few cores.
const frugalVM = "+sbwt none +sbwtdcpu none +sbwtdio none -kernel inet_dist_use_interface {127,0,0,1} -start_epmd false"

// environment is built from nothing, so that the user's own RabbitMQ and Erlang
// settings cannot lead a lab node or tool to a real broker.
func (c *Cluster) environment(rel release) []string {
	return []string{
		"HOME=" + c.Dir,
		"PATH=" + rel.Erlang + ":/usr/bin:/bin:/usr/sbin:/sbin:" + os.Getenv("PATH"),
		"LANG=C.UTF-8",
		"ERL_EPMD_ADDRESS=" + loopbackIPv4,
		"ERL_EPMD_PORT=" + strconv.Itoa(c.basePort),
		"ERL_CRASH_DUMP_SECONDS=0",
		"RABBITMQ_CTL_DIST_PORT_MIN=" + strconv.Itoa(c.basePort+firstToolPort),
		"RABBITMQ_CTL_DIST_PORT_MAX=" + strconv.Itoa(c.basePort+blockSize-1),
		"RABBITMQ_CTL_ERL_ARGS=+S 1:1 +fnu " + frugalVM,
	}
}

func (n *Node) environment(rel release) []string {
	vm := "-noinput +B i +S 2:2 +SDio 4 " + frugalVM + examplesListener(n.Ports().Examples)
	if ms := n.Cluster.StatsInterval.Milliseconds(); ms > 0 {
		// Replicated queues report on a tick of their own, which rabbitmq.conf cannot set.
		vm += fmt.Sprintf(" -rabbit quorum_tick_interval %d -rabbit stream_tick_interval %[1]d", ms)
	}
	if n.Cluster.CountEverything {
		vm += fmt.Sprintf(" -rabbit core_metrics_gc_interval %d", (24 * time.Hour).Milliseconds())
	}
	if n.Cluster.PeerAddresses {
		vm += " -kernel inet_dist_connect_options [{ip,{" + strings.ReplaceAll(n.PeerAddress(), ".", ",") + "}}]"
	}
	return append(n.Cluster.environment(rel),
		"RABBITMQ_NODENAME="+n.Name,
		"RABBITMQ_DIST_PORT="+strconv.Itoa(n.Ports().Distribution),
		"RABBITMQ_CONF_ENV_FILE="+n.path("rabbitmq-env.conf"),
		"RABBITMQ_CONFIG_FILE="+n.path("rabbitmq.conf"),
		"RABBITMQ_CONFIG_FILES="+n.path("conf.d"),
		"RABBITMQ_ADVANCED_CONFIG_FILE="+n.path("advanced.config"),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+n.path("enabled_plugins"),
		"RABBITMQ_MNESIA_BASE="+n.path("data"),
		"RABBITMQ_LOG_BASE="+n.path("log"),
		"RABBITMQ_SCHEDULER_BIND_TYPE=u",
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS="+vm,
		// This makes the script become the VM, so that signals reach the broker.
		"RABBITMQ_ALLOW_INPUT=true",
	)
}

// writeConfig keeps what a user or rabbitmq-plugins has changed in a node's
// files, except that every start puts the listeners on loopback.
func (n *Node) writeConfig() error {
	s, err := n.readConfig()
	if errors.Is(err, fs.ErrNotExist) {
		s = n.settings()
		plugins := "[" + strings.Join(slices.Concat(standardPlugins, n.Cluster.Plugins), ",") + "].\n"
		err = os.WriteFile(n.path("enabled_plugins"), []byte(plugins), 0o600)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(n.path("rabbitmq.conf"), []byte(strings.Join(s.confined(n.Ports()), "\n")+"\n"), 0o600)
}

func (n *Node) readConfig() (settings, error) {
	data, err := os.ReadFile(n.path("rabbitmq.conf"))
	return strings.Split(strings.TrimSpace(string(data)), "\n"), err
}

// settings are lines of rabbitmq.conf.
type settings []string

func (s *settings) set(key string, value any) { *s = append(*s, fmt.Sprintf("%s = %v", key, value)) }

func (s *settings) setDefault(key string, value any) {
	if s.value(key) == "" {
		s.set(key, value)
	}
}

// value is that of the key's last line, as for the broker.
func (s settings) value(key string) string {
	for _, line := range slices.Backward(s) {
		if settingKey(line) == key {
			return settingValue(line)
		}
	}
	return ""
}

func (s settings) hasSection(section string) bool {
	return slices.ContainsFunc(s, func(line string) bool { return strings.HasPrefix(settingKey(line), section+".") })
}

func settingKey(line string) string {
	key, _, _ := strings.Cut(line, "=")
	return strings.TrimSpace(key)
}

func settingValue(line string) string {
	_, value, _ := strings.Cut(line, "=")
	value, _, _ = strings.Cut(value, "#")
	return strings.Trim(value, " \t\r'\"")
}

func (n *Node) settings() settings {
	c := n.Cluster
	var s settings
	s.set("cluster_name", c.Name)
	if n.index > 0 {
		s.set("cluster_formation.peer_discovery_backend", "classic_config")
		s.set("cluster_formation.classic_config.nodes.1", c.Nodes[0].Name)
		s.set("cluster_formation.classic_config.nodes.2", n.Name)
	}
	if seconds := int(c.StatsInterval.Seconds()); seconds > 0 {
		s.set("collect_statistics_interval", c.StatsInterval.Milliseconds())
		// The management plugin gathers statistics as often as its finest sample.
		for _, policy := range []string{"global.minute", "basic.minute", "detailed.10"} {
			s.set("management.sample_retention_policies."+policy, seconds)
		}
	}
	if c.TLS {
		n.addTLS(&s)
	}
	for _, line := range c.Config {
		s = slices.DeleteFunc(s, func(own string) bool { return settingKey(own) == settingKey(line) })
	}
	return append(s, c.Config...)
}

func (n *Node) addTLS(s *settings) {
	c := n.Cluster
	for _, l := range n.Ports().listeners() {
		if l.tls && l.key != "prometheus.ssl" {
			l.open(s)
		}
	}
	for _, section := range []string{"ssl_options.", "management.ssl.", "web_mqtt.ssl.", "web_stomp.ssl."} {
		s.set(section+"cacertfile", c.Certificates().CA)
		s.set(section+"certfile", c.authority().file("server.pem"))
		s.set(section+"keyfile", c.authority().file("server.key"))
	}
	// rabbitmq.conf cannot make the WebSocket listeners ask for a certificate.
	for _, section := range []string{"ssl_options.", "management.ssl."} {
		s.set(section+"verify", "verify_peer")
		s.set(section+"fail_if_no_peer_cert", c.RequireClientCert)
	}
}
