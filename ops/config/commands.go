package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Command is one of the user's own, for a kind of resource.
type Command struct {
	Kind    resource.Kind `toml:"kind"`
	Run     string        `toml:"run"`
	Summary string        `toml:"summary,omitempty"`
	Timeout string        `toml:"timeout,omitempty"`
}

var (
	commandName = regexp.MustCompile(`^[a-zA-Z0-9][\w-]*$`)
	// commandKinds says of each kind that can have commands whether it has a {vhost}.
	commandKinds = map[resource.Kind]bool{
		resource.Cluster: false, resource.Node: false, resource.User: false,
		resource.Vhost: true, resource.Queue: true, resource.Exchange: true, resource.Connection: true,
		resource.Policy: true, resource.Shovel: true, resource.Federation: true,
	}
)

// Words are those of Run, with their placeholders. Load has checked them.
func (c Command) Words() []string {
	words, _ := text.SplitCommand(c.Run)
	return words
}

// Limit is how long it may run.
func (c Command) Limit() time.Duration {
	limit, _ := text.ParseDuration(c.Timeout)
	return cmp.Or(limit, time.Minute)
}

func (c Command) HasVhost() bool { return commandKinds[c.Kind] }

func (f *File) validateCommands() error {
	for _, name := range slice.Keys(f.Commands) {
		if !commandName.MatchString(name) {
			return fmt.Errorf("%s has a command named %q; use letters, digits and dashes", f.Path, name)
		}
		if err := f.Commands[name].validate(); err != nil {
			return fmt.Errorf("%s, [commands.%s]: %w", f.Path, name, err)
		}
	}
	return nil
}

// validate quotes no part of Run, which may hold a password.
func (c Command) validate() error {
	kinds := slice.Map(slice.Keys(commandKinds), func(k resource.Kind) string { return string(k) })
	words, err := text.SplitCommand(c.Run)
	switch limit, bad := text.ParseDuration(c.Timeout); {
	case c.Kind == "":
		return errors.New("it has no kind; choose from " + text.List(kinds, len(kinds)))
	case !slices.Contains(kinds, string(c.Kind)):
		return fmt.Errorf("%q is not a kind of resource; %s", c.Kind, text.Suggest(string(c.Kind), kinds))
	case c.Timeout != "" && (bad != nil || limit == 0):
		return fmt.Errorf(`its timeout %q is not a time; write it with a unit, as "90s" or "5m"`, c.Timeout)
	case err != nil:
		return err
	case len(words) == 0 || words[0] == "" || strings.ContainsRune(c.Run, 0):
		return errors.New(`it has nothing to run; add run = "PROGRAM {name}"`)
	case len(text.Placeholders(words[0])) > 0:
		return errors.New("its program has a placeholder, so a name could choose what runs; write the program out")
	case text.Redact(c.Run) != c.Run, loginFlag.MatchString(c.Run):
		return errors.New("it holds a password, which would be written to the journal; keep it in a script")
	}
	known := []string{"name", "kind", "context", "url", "node", "host", "short_host"}
	if c.HasVhost() {
		known = append(known, "vhost")
	}
	for _, used := range slice.FlatMap(words, text.Placeholders) {
		if !slices.Contains(known, used) {
			return fmt.Errorf("{%s} stands for nothing in a command for a %s (write {{%[1]s}} for the braces themselves); %[3]s",
				used, c.Kind, text.Suggest(used, known))
		}
	}
	return nil
}

// loginFlag matches a password that follows its flag, as curl and the broker's tools take one.
var loginFlag = regexp.MustCompile(
	`\s(?:(?:-u|--user)[\s=]*['"]?[^\s:]+:\d*[^\d\s$]|--(?:pass(?:word)?|token)\s+['"]?[^\s$'"-])`)
