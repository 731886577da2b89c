package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/warren/warren/ops/text"
)

const (
	secretCommandLimit = time.Minute
	// rereadAfter keeps a wrong password from running its command at every poll.
	rereadAfter = 2 * time.Second
)

// Secret is a password or token, read when first needed. It does not print.
type Secret struct {
	read func() (string, error)

	mu     sync.Mutex
	value  string
	readAt time.Time
}

// Literal is a secret that is already at hand.
func Literal(value string) *Secret {
	return ReadBy(func() (string, error) { return value, nil })
}

// ReadBy is a secret that read fetches when it is needed, and again when the broker turns it down.
func ReadBy(read func() (string, error)) *Secret { return &Secret{read: read} }

func (s *Secret) Value() (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readAt.IsZero() {
		value, err := s.read()
		if err != nil {
			return "", err
		}
		s.value, s.readAt = value, time.Now()
	}
	return s.value, nil
}

// Renew reads the secret again after the broker turned down rejected, and reports whether it now differs.
func (s *Secret) Renew(rejected string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.value == rejected && time.Since(s.readAt) > rereadAfter {
		if value, err := s.read(); err == nil {
			s.value = value
		}
		s.readAt = time.Now()
	}
	return s.value != rejected
}

func (*Secret) String() string { return "***" }

// secretFrom builds the secret that at most one of the sources names; nil if none does.
func secretFrom(setting, value, variable, file, command string) (*Secret, error) {
	var found []*Secret
	if value != "" {
		found = append(found, Literal(value))
	}
	if variable != "" {
		found = append(found, ReadBy(func() (string, error) { return fromVariable(setting, variable) }))
	}
	if file != "" {
		found = append(found, ReadBy(func() (string, error) { return fromFile(setting, file) }))
	}
	if command != "" {
		found = append(found, ReadBy(func() (string, error) { return fromCommand(setting, command) }))
	}
	if len(found) > 1 {
		return nil, fmt.Errorf("the %s has more than one source; keep one", setting)
	}
	return cmp.Or(found...), nil
}

func fromVariable(setting, variable string) (string, error) {
	if value := os.Getenv(variable); value != "" {
		return value, nil
	}
	return "", fmt.Errorf("%s_env names the variable %s, which is not set; export it", setting, variable)
}

// ReadSecret gives the first line of a file, which must not be empty.
func ReadSecret(path string) (string, error) {
	data, err := readText(path)
	secret := firstLine(data)
	if err == nil && secret == "" {
		err = fmt.Errorf("the first line of %s is empty", path)
	}
	return secret, err
}

func fromFile(setting, path string) (string, error) {
	secret, err := ReadSecret(path)
	if err != nil {
		return "", fmt.Errorf("%w; correct %s_file", err, setting)
	}
	return secret, nil
}

func fromCommand(setting, command string) (string, error) {
	words, err := text.Words(command)
	if err != nil || len(words) == 0 {
		return "", errors.New(setting + "_command is empty or has an unclosed quote; correct it")
	}
	ctx, cancel := context.WithTimeout(context.Background(), secretCommandLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s_command (%s) failed: %w; run it by hand to see why", setting, words[0], err)
	}
	return firstLine(out), nil
}

func firstLine(data []byte) string {
	line, _, _ := strings.Cut(string(data), "\n")
	return strings.TrimSuffix(line, "\r")
}
