package lab

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// writtenConfig is what a node starts with, given these lines of --set and,
// unless it is empty, this rabbitmq.conf from an earlier start.
func writtenConfig(t *testing.T, earlier string, set ...string) []string {
	t.Helper()
	c, err := labWith(t, Spec{Name: "a", Size: 1, Config: set}).Cluster("a")
	must(t, err)
	n := c.Nodes[0]
	must(t, os.MkdirAll(n.path(), 0o700))
	if earlier != "" {
		must(t, os.WriteFile(n.path("rabbitmq.conf"), []byte(earlier), 0o600))
	}
	var written [2][]byte
	for i := range written {
		must(t, n.writeConfig())
		written[i], err = os.ReadFile(n.path("rabbitmq.conf"))
		must(t, err)
	}
	if !slices.Equal(written[0], written[1]) {
		t.Errorf("a second start changed\n%s\nto\n%s", written[0], written[1])
	}
	return strings.Split(string(written[0]), "\n")
}

func requireLines(t *testing.T, config []string, want ...string) {
	t.Helper()
	for _, line := range want {
		if !slices.Contains(config, line) {
			t.Errorf("%q is not among %q", line, config)
		}
	}
}

func TestPluginsThatAreNotEnabledYetAreOnLoopbackToo(t *testing.T) {
	requireLines(t, writtenConfig(t, ""),
		"mqtt.listeners.tcp.1 = 127.0.0.1:26000", "stomp.listeners.tcp.1 = 127.0.0.1:26002",
		"web_mqtt.tcp.ip = 127.0.0.1", "web_mqtt.tcp.port = 26004",
		"web_stomp.tcp.ip = 127.0.0.1", "web_stomp.tcp.port = 26006")
}

func TestASettingThatNamesNoInterfaceListensOnLoopback(t *testing.T) {
	config := writtenConfig(t, "",
		"stream.listeners.ssl.a = 5551", "prometheus.ssl.port = 15691", "web_mqtt.ssl.depth = 2",
		"listeners.tcp.2 = ::1:5672", "web_stomp.tcp.listener = none", "log.syslog.ip = 192.0.2.1")
	requireLines(t, config,
		"stream.listeners.ssl.a = 127.0.0.1:5551", "prometheus.ssl.ip = 127.0.0.1", "prometheus.ssl.port = 15691",
		"web_mqtt.ssl.ip = 127.0.0.1", "web_mqtt.ssl.port = 26005", "listeners.tcp.2 = ::1:5672", "log.syslog.ip = 192.0.2.1")
	if slices.Contains(config, "web_stomp.tcp.port = 26006") {
		t.Error("a listener that was turned off is opened")
	}
}

func TestAStartKeepsAnEarlierConfigAndConfinesIt(t *testing.T) {
	config := writtenConfig(t,
		"listeners.tcp.1 = 127.0.0.1:16012\n# mine\nchannel_max = 77\nstomp.listeners.tcp.1 = 0.0.0.0:61613\n")
	requireLines(t, config, "listeners.tcp.1 = 127.0.0.1:16012", "# mine", "channel_max = 77",
		"stomp.listeners.tcp.1 = 127.0.0.1:61613", "mqtt.listeners.tcp.1 = 127.0.0.1:26000")
}
