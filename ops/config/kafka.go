package config

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"os"
)

// kafkaPasswordEnv holds the SASL password unless a setting names another source.
const kafkaPasswordEnv = "WARREN_KAFKA_PASSWORD"

// Kafka says how to reach the Kafka that a cluster moves to. It refers to its
// password and never holds it, so it can be part of a plan.
type Kafka struct {
	Brokers  []string `toml:"brokers,omitempty" json:"brokers"`
	TLS      bool     `toml:"tls,omitempty" json:"tls,omitzero"`
	CAFile   string   `toml:"ca_file,omitempty" json:"ca_file,omitempty"`
	CertFile string   `toml:"cert_file,omitempty" json:"cert_file,omitempty"`
	KeyFile  string   `toml:"key_file,omitempty" json:"key_file,omitempty"`

	SASL            string `toml:"sasl,omitempty" json:"sasl,omitempty"`
	User            string `toml:"user,omitempty" json:"user,omitempty"`
	PasswordEnv     string `toml:"password_env,omitempty" json:"password_env,omitempty"`
	PasswordFile    string `toml:"password_file,omitempty" json:"password_file,omitempty"`
	PasswordCommand string `toml:"password_command,omitempty" json:"password_command,omitempty"`
}

// OverriddenBy lays flags over a context's settings. Their files become absolute, for a run resumed elsewhere.
func (k Kafka) OverriddenBy(flags Kafka) Kafka {
	if dir, err := os.Getwd(); err == nil {
		flags.anchor(dir)
	}
	if len(flags.Brokers) > 0 {
		k.Brokers = flags.Brokers
	}
	if flags.PasswordFile != "" {
		k.PasswordEnv, k.PasswordFile, k.PasswordCommand = "", flags.PasswordFile, ""
	}
	k.CAFile = cmp.Or(flags.CAFile, k.CAFile)
	k.CertFile, k.KeyFile = cmp.Or(flags.CertFile, k.CertFile), cmp.Or(flags.KeyFile, k.KeyFile)
	k.SASL, k.User = cmp.Or(flags.SASL, k.SASL), cmp.Or(flags.User, k.User)
	k.TLS = k.TLS || flags.TLS || k.CAFile+k.CertFile != ""
	return k
}

func (k *Kafka) anchor(dir string) { anchor(dir, &k.CAFile, &k.CertFile, &k.KeyFile, &k.PasswordFile) }

// TLSConfig is nil without TLS.
func (k Kafka) TLSConfig() (*tls.Config, error) {
	if !k.TLS {
		return nil, nil
	}
	return Context{CAFile: k.CAFile, CertFile: k.CertFile, KeyFile: k.KeyFile}.tlsConfig()
}

func (k Kafka) Password() (string, error) {
	secret, err := secretFrom("Kafka password", "", k.PasswordEnv, k.PasswordFile, k.PasswordCommand)
	switch {
	case err != nil:
		return "", err
	case secret != nil:
		return secret.Value()
	case os.Getenv(kafkaPasswordEnv) == "":
		return "", fmt.Errorf("no password is set for the Kafka user %s; set %s, or give --kafka-password-file",
			k.User, kafkaPasswordEnv)
	}
	return os.Getenv(kafkaPasswordEnv), nil
}
