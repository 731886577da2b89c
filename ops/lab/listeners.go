package lab

import (
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// listener is one place in rabbitmq.conf that opens a port. Left alone, each of
// them listens on every interface, on a port that all nodes share.
type listener struct {
	// key either begins a list of addresses, as mqtt.listeners.tcp does, or a
	// section with an ip and a port, as web_mqtt.tcp does.
	key  string
	port int
	// tls listeners are closed unless the cluster has TLS or a setting opens them.
	tls bool
}

func (p Ports) listeners() []listener {
	return []listener{
		{"listeners.tcp", p.AMQP, false}, {"listeners.ssl", p.AMQPS, true},
		{"management.tcp", p.HTTP, false}, {"management.ssl", p.HTTPS, true},
		{"prometheus.tcp", p.Prometheus, false}, {"prometheus.ssl", p.PrometheusTLS, true},
		{"stream.listeners.tcp", p.Stream, false},
		{"mqtt.listeners.tcp", p.MQTT, false}, {"mqtt.listeners.ssl", p.MQTTS, true},
		{"stomp.listeners.tcp", p.STOMP, false}, {"stomp.listeners.ssl", p.STOMPS, true},
		{"web_mqtt.tcp", p.WebMQTT, false}, {"web_mqtt.ssl", p.WebMQTTS, true},
		{"web_stomp.tcp", p.WebSTOMP, false}, {"web_stomp.ssl", p.WebSTOMPS, true},
	}
}

func (l listener) isList() bool { return strings.Contains(l.key, "listeners.") }

// open adds the lines that s lacks for the listener to be on loopback.
func (l listener) open(s *settings) {
	if l.isList() {
		s.setDefault(l.key+".1", address(l.port))
		return
	}
	s.setDefault(l.key+".ip", loopbackIPv4)
	s.setDefault(l.key+".port", l.port)
}

// confined puts every listener on loopback. It covers plugins that are not
// enabled too, since a dependency or rabbitmq-plugins can enable any of them.
func (s settings) confined(ports Ports) settings {
	s = slices.Clone(s)
	for i, line := range s {
		if host, port, ok := listenAddress(line); ok && !isLoopback(host) {
			s[i] = settingKey(line) + " = " + loopbackIPv4
			if port != "" {
				s[i] += ":" + port
			}
		}
	}
	for _, l := range ports.listeners() {
		switch {
		case s.value(l.key) == "none" || s.value(l.key+".listener") == "none":
		case !l.tls, !l.isList() && s.hasSection(l.key): // any key of a section opens its port
			l.open(&s)
		}
	}
	if s.hasSection("management.listener") {
		s.setDefault("management.listener.ip", loopbackIPv4)
	}
	return s
}

var (
	addressKey   = regexp.MustCompile(`^(\w+\.)?listeners\.(tcp|ssl)\.[^.]+$`)
	interfaceKey = regexp.MustCompile(`^\w+\.(tcp|ssl|listener)\.(ip|interface)$`)
)

// listenAddress reads a line that says where to listen. A bare port has no host.
func listenAddress(line string) (host, port string, ok bool) {
	key, value := settingKey(line), settingValue(line)
	if !addressKey.MatchString(key) {
		return value, "", interfaceKey.MatchString(key)
	}
	i := strings.LastIndex(value, ":")
	return value[:max(i, 0)], value[i+1:], true
}

func isLoopback(host string) bool { return net.ParseIP(strings.Trim(host, "[]")).IsLoopback() }

// Endpoint is where a plugin takes clients.
type Endpoint struct {
	Name string `json:"name"`
	URL  string `json:"url"`
}

// PluginEndpoints lists the listeners of the protocol plugins that are enabled
// on the node, by name or as a dependency.
func (n *Node) PluginEndpoints() []Endpoint {
	enabled, _ := os.ReadFile(n.path("enabled_plugins"))
	s, _ := n.readConfig()
	var endpoints []Endpoint
	for _, e := range []struct{ name, plugin, key, scheme, path string }{
		{"mqtt", "_mqtt", "mqtt.listeners.tcp", "mqtt", ""},
		{"mqtts", "_mqtt", "mqtt.listeners.ssl", "mqtts", ""},
		{"stomp", "_stomp", "stomp.listeners.tcp", "stomp", ""},
		{"stomps", "_stomp", "stomp.listeners.ssl", "stomp+ssl", ""},
		{"web-mqtt", "_web_mqtt", "web_mqtt.tcp", "ws", "/ws"},
		{"web-mqtts", "_web_mqtt", "web_mqtt.ssl", "wss", "/ws"},
		{"web-stomp", "_web_stomp", "web_stomp.tcp", "ws", "/ws"},
		{"web-stomps", "_web_stomp", "web_stomp.ssl", "wss", "/ws"},
	} {
		at := s.value(e.key + ".1")
		if port := s.value(e.key + ".port"); port != "" {
			at = net.JoinHostPort(s.value(e.key+".ip"), port)
		}
		// A plugin's name holds those that it depends on: rabbitmq_web_mqtt_examples.
		if at != "" && strings.Contains(string(enabled), e.plugin) {
			endpoints = append(endpoints, Endpoint{e.name, e.scheme + "://" + at + e.path})
		}
	}
	if strings.Contains(string(enabled), "_examples") {
		endpoints = append(endpoints, Endpoint{"examples", "http://" + address(n.Ports().Examples)})
	}
	return endpoints
}

// examplesListener is for the Erlang VM's command line, since rabbitmq.conf has
// no key for the two plugins of example pages. They share a port.
func examplesListener(port int) string {
	at := " listener [{ip,{127,0,0,1}},{port," + strconv.Itoa(port) + "}]"
	return " -rabbitmq_web_mqtt_examples" + at + " -rabbitmq_web_stomp_examples" + at
}
