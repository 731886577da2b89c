package lab

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// The account on a lab Kafka's secure listener, for PLAIN and both SCRAM mechanisms.
const (
	KafkaUser     = "warren"
	KafkaPassword = "lab-kafka-password"
)

// Offsets into a Kafka's block of ports.
const (
	kafkaPlainPort = nodeStride + iota
	kafkaSecurePort
	kafkaControllerPort
)

type KafkaSpec struct {
	// Secure adds a listener that needs TLS and SASL.
	Secure bool
}

// Kafka is one Apache Kafka node in KRaft mode. It ends with the process that started it.
type Kafka struct {
	Dir string

	spec     KafkaSpec
	java     []string
	basePort int
	claim    net.Listener // keeps the ports while Kafka is stopped
	disown   func()
}

// UpKafka starts a Kafka and returns when it takes clients. If it fails, it leaves nothing behind.
func (l *Lab) UpKafka(ctx context.Context, spec KafkaSpec) (*Kafka, error) {
	java, classPath, err := installKafka(ctx, l.Progress)
	if err != nil {
		return nil, err
	}
	if err := l.clearEndedKafkas(); err != nil {
		return nil, err
	}
	k := &Kafka{spec: spec, java: []string{
		java, "-Xms64m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", classPath,
	}}
	if k.Dir, err = os.MkdirTemp(l.Dir, kafkaDirPattern); err != nil {
		return nil, err
	}
	l.Progress.Say("Starting Kafka %s", kafkaVersion)
	if err = k.create(ctx); err == nil {
		err = k.Start(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, k.Down())
	}
	return k, nil
}

const kafkaDirPattern = ".kafka-*"

// clearEndedKafkas removes the folders of those whose owner was killed: nobody holds their lifeline.
func (l *Lab) clearEndedKafkas() error {
	entries, _ := os.ReadDir(l.Dir)
	for _, entry := range entries {
		dir := filepath.Join(l.Dir, entry.Name())
		if ours, _ := filepath.Match(kafkaDirPattern, entry.Name()); !ours || !exists(process{dir}.pidFile()) {
			continue
		}
		if pipe, err := os.OpenFile(filepath.Join(dir, "lifeline"), os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
			_ = pipe.Close()
		} else if err := os.RemoveAll(dir); err != nil {
			return err
		}
	}
	return os.MkdirAll(l.Dir, 0o700)
}

// Address is the listener without TLS or a login.
func (k *Kafka) Address() string { return address(k.basePort + kafkaPlainPort) }

// SecureAddress is the listener that needs TLS and SASL.
func (k *Kafka) SecureAddress() string { return address(k.basePort + kafkaSecurePort) }

// CA is the PEM file that vouches for the secure listener.
func (k *Kafka) CA() string { return authority(k.Dir).file("ca.pem") }

func (k *Kafka) file(name string) string { return filepath.Join(k.Dir, name) }

func (k *Kafka) command(args ...string) []string { return slices.Concat(k.java, args) }

func (k *Kafka) create(ctx context.Context) (err error) {
	if k.basePort, k.claim, err = claimPorts(); err != nil {
		return err
	}
	if k.disown, err = holdLifeline(k.file("lifeline")); err != nil {
		return err
	}
	id := make([]byte, 16)
	_, _ = rand.Read(id[1:]) // a first byte of 0 keeps the id from starting with "-"
	format := []string{"kafka.tools.StorageTool", "format", "--config", k.file("server.properties"),
		"--cluster-id", base64.RawURLEncoding.EncodeToString(id)}
	if k.spec.Secure {
		if err := k.writeKeystore(); err != nil {
			return err
		}
		for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
			format = append(format, "--add-scram", fmt.Sprintf("%s=[name=%s,password=%s]", mechanism, KafkaUser, KafkaPassword))
		}
	}
	if err := os.WriteFile(k.file("server.properties"), []byte(k.properties()), 0o600); err != nil {
		return err
	}
	// Java reads the arguments from a file, which keeps the password out of the process list.
	var quoted strings.Builder
	for _, arg := range format {
		fmt.Fprintf(&quoted, "\"%s\"\n", strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(arg))
	}
	if err := os.WriteFile(k.file("format.args"), []byte(quoted.String()), 0o600); err != nil {
		return err
	}
	argv := k.command("@" + k.file("format.args"))
	if out, err := exec.CommandContext(ctx, argv[0], argv[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("format Kafka's storage: %w\n%s", err, lastLines(string(out), 10))
	}
	return nil
}

func (k *Kafka) writeKeystore() error {
	a := authority(k.Dir)
	if err := a.issueAll("kafka"); err != nil {
		return err
	}
	key, keyErr := os.ReadFile(a.file("server.key"))
	cert, certErr := os.ReadFile(a.file("server.pem"))
	return errors.Join(keyErr, certErr, os.WriteFile(k.file("keystore.pem"), append(key, cert...), 0o600))
}

func (k *Kafka) properties() string {
	controller := address(k.basePort + kafkaControllerPort)
	listeners := "PLAINTEXT://" + k.Address()
	lines := []string{
		"process.roles=broker,controller", "node.id=1", "controller.quorum.voters=1@" + controller,
		"controller.listener.names=CONTROLLER", "inter.broker.listener.name=PLAINTEXT",
		"listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SECURE:SASL_SSL",
		"log.dirs=" + k.file("data"), "auto.create.topics.enable=false", "log.cleaner.dedupe.buffer.size=2097152",
		"offsets.topic.replication.factor=1", "offsets.topic.num.partitions=1", "group.initial.rebalance.delay.ms=0",
		"transaction.state.log.replication.factor=1", "transaction.state.log.min.isr=1",
		"broker.session.timeout.ms=6000", "broker.heartbeat.interval.ms=500", "log.index.size.max.bytes=1048576",
	}
	if k.spec.Secure {
		listeners += ",SECURE://" + k.SecureAddress()
		const scram = ".sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;"
		lines = append(lines, "ssl.keystore.type=PEM", "ssl.keystore.location="+k.file("keystore.pem"),
			"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
			"listener.name.secure.scram-sha-256"+scram, "listener.name.secure.scram-sha-512"+scram,
			"listener.name.secure.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required "+
				fmt.Sprintf("user_%s=%q;", KafkaUser, KafkaPassword))
	}
	lines = append(lines, "advertised.listeners="+listeners, "listeners="+listeners+",CONTROLLER://"+controller, "")
	return strings.Join(lines, "\n")
}

// Start runs a stopped Kafka on its data and ports, and waits until it listens.
func (k *Kafka) Start(ctx context.Context) error {
	p := process{k.Dir}
	if !p.alive() {
		argv := k.command("kafka.Kafka", k.file("server.properties"))
		if err := p.start(argv, os.Environ(), k.file("lifeline")); err != nil {
			return err
		}
	}
	if err := p.awaitPort(ctx, k.basePort+kafkaPlainPort); err != nil {
		return fmt.Errorf("start Kafka: %w", err)
	}
	return nil
}

// Kill ends Kafka as a crash would.
func (k *Kafka) Kill(ctx context.Context) error { return process{k.Dir}.end(ctx, syscall.SIGKILL) }

func (k *Kafka) Log(lines int) string { return process{k.Dir}.output(lines) }

// Down ends Kafka and deletes its data.
func (k *Kafka) Down() error {
	err := k.Kill(context.Background())
	if k.claim != nil {
		_ = k.claim.Close()
	}
	if k.disown != nil {
		k.disown()
	}
	return errors.Join(err, os.RemoveAll(k.Dir))
}
