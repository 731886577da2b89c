// Package config reads warren's config file and turns a context, or flags, into
// the access to one cluster.
package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const (
	formatVersion = 1
	maxFileSize   = 1 << 20
)

// File is warren/config.toml, with the aliases of ~/.rabbitmqadmin.conf beside it.
type File struct {
	Version  int                `toml:"version"`
	Current  string             `toml:"current,omitempty"`
	Contexts map[string]Context `toml:"contexts,omitempty"`
	Pairs    map[string]Pair    `toml:"pairs,omitempty"`
	// Theme is "dark", the default, or "light": the background of the terminal.
	Theme string `toml:"theme,omitempty"`
	// Keys rebinds the console's keys: the name of a binding, and its keys.
	Keys map[string][]string `toml:"keys,omitempty"`
	// Commands are the user's own, by name.
	Commands map[string]Command `toml:"commands,omitempty"`

	Check   Check   `toml:"check,omitempty"`
	History History `toml:"history,omitempty"`

	// Path is where the file is, or would be.
	Path string `toml:"-"`

	aliases  map[string]Context
	aliasErr error
}

// Context is a named cluster.
type Context struct {
	URL  string   `toml:"url,omitempty"`
	URLs []string `toml:"urls,omitempty"`
	// Kube is [NAMESPACE/]NAME. It stands in for the URLs, and for the login, CA and node command where none is set.
	Kube        string `toml:"kube,omitempty"`
	KubeContext string `toml:"kube_context,omitempty"`
	User        string `toml:"user,omitempty"`

	Password        string `toml:"password,omitempty"`
	PasswordEnv     string `toml:"password_env,omitempty"`
	PasswordFile    string `toml:"password_file,omitempty"`
	PasswordCommand string `toml:"password_command,omitempty"`

	TokenEnv     string `toml:"token_env,omitempty"`
	TokenFile    string `toml:"token_file,omitempty"`
	TokenCommand string `toml:"token_command,omitempty"`

	CAFile   string `toml:"ca_file,omitempty"`
	CertFile string `toml:"cert_file,omitempty"`
	KeyFile  string `toml:"key_file,omitempty"`

	AMQPURL     string `toml:"amqp_url,omitempty"`
	NodeCommand string `toml:"node_command,omitempty"`
	ReadOnly    bool   `toml:"read_only,omitempty"`
	// HideBodies shows no message's body, and Mask hides the fields of messages that it names.
	HideBodies bool     `toml:"hide_bodies,omitempty"`
	Mask       []string `toml:"mask,omitempty"`
	// Color marks the console while it shows this cluster. It is one of Colors.
	Color string `toml:"color,omitempty"`

	// Runbooks presets parameters for this cluster, by runbook and parameter.
	Runbooks map[string]map[string]string `toml:"runbooks,omitempty"`

	Kafka Kafka `toml:"kafka,omitempty"`
	Check Check `toml:"check,omitempty"`
}

var Colors = []string{"red", "orange", "yellow", "green", "blue", "purple"}

// Pair names a primary and its standby, each a context or a URL.
type Pair struct {
	Primary string `toml:"primary"`
	Standby string `toml:"standby"`
}

// Load reads the config at path, which must exist. With an empty path it reads
// the one in the user's config folder, which need not.
func Load(path string) (*File, error) {
	file := &File{Version: formatVersion, Path: path}
	file.aliases, file.aliasErr = readAliases()
	if path == "" {
		dir, err := os.UserConfigDir()
		if err != nil {
			return file, nil // without a home there is no config to read
		}
		file.Path = filepath.Join(dir, "warren", "config.toml")
	}
	data, err := readText(file.Path)
	if errors.Is(err, fs.ErrNotExist) && path == "" {
		return file, nil
	}
	if err != nil {
		return file, fmt.Errorf("cannot read the config: %w; check --config and WARREN_CONFIG", err)
	}
	return file, file.parse(data)
}

func (f *File) parse(data []byte) error {
	err := DecodeTOML(data, f, "docs/connecting.md lists them")
	if f.Version > formatVersion {
		return fmt.Errorf("%s has format version %d, and this warren reads up to %d; upgrade warren",
			f.Path, f.Version, formatVersion)
	}
	if err != nil {
		return fmt.Errorf("%s, %w", f.Path, err)
	}
	if err := f.validateChecks(); err != nil {
		return err
	}
	if err := f.validateCommands(); err != nil {
		return err
	}
	if err := f.History.Check(); err != nil {
		return fmt.Errorf("%s, [history]: %w", f.Path, err)
	}
	if !slices.Contains([]string{"", "dark", "light"}, f.Theme) {
		return fmt.Errorf(`%s has the theme %q; write "dark" or "light"`, f.Path, f.Theme)
	}
	for _, name := range slice.Keys(f.Contexts) {
		if color := f.Contexts[name].Color; color != "" && !slices.Contains(Colors, color) {
			return fmt.Errorf("%s gives %s the color %q; choose from %s", f.Path, name, color, text.List(Colors, 9))
		}
		if err := f.Contexts[name].validateHiding(); err != nil {
			return fmt.Errorf("%s, [contexts.%s]: %w", f.Path, name, err)
		}
	}
	return nil
}

// NamesCluster reports whether it says where a cluster is.
func (c Context) NamesCluster() bool { return c.URL != "" || len(c.URLs) > 0 || c.Kube != "" }

// validateHiding refuses what would hide nothing, since nobody would notice.
func (c Context) validateHiding() error {
	if (c.HideBodies || len(c.Mask) > 0) && !c.NamesCluster() {
		return errors.New("it has hide_bodies or mask, but no url; correct the context's name, or add its url")
	}
	for _, mask := range c.Mask {
		unfit := func(part string) bool { return part == "" || part == "$" || part != strings.TrimSpace(part) }
		if strings.ContainsAny(mask, `[]",`) || slices.ContainsFunc(strings.Split(mask, "."), unfit) {
			return fmt.Errorf(`the mask %q names no field; write each as "card", "customer.email" or "x-user-*", `+
				"and leave arrays out of a path", mask)
		}
	}
	return nil
}

// Names lists the contexts, aliases included.
func (f *File) Names() []string {
	return slice.Distinct(slice.Keys(f.Contexts), slice.Keys(f.aliases))
}

// AliasError says why ~/.rabbitmqadmin.conf gave no contexts, if it is there and could not be read.
func (f *File) AliasError() error { return f.aliasErr }

// Context finds a context. One of warren's own hides an alias of the same name.
func (f *File) Context(name string) (Context, error) {
	if c, ok := f.Contexts[name]; ok {
		return c, nil
	}
	if c, ok := f.aliases[name]; ok {
		return c, nil
	}
	name = name[strings.LastIndexByte(name, '@')+1:] // a URL without its scheme may hold a password
	switch {
	case f.aliasErr != nil:
		return Context{}, fmt.Errorf("no context is named %q, and %w", name, f.aliasErr)
	case len(f.Names()) == 0:
		return Context{}, fmt.Errorf("no context is named %q; add it with `warren context add`, "+
			"or give a URL that starts with http:// or https://", name)
	}
	return Context{}, fmt.Errorf("no context is named %q; choose from %s", name, text.List(f.Names(), 12))
}

func (f *File) Pair(name string) (Pair, error) {
	pair, ok := f.Pairs[name]
	if !ok || pair.Primary == "" || pair.Standby == "" {
		return Pair{}, fmt.Errorf("no pair is named %q; add [pairs.%s] with a primary and a standby to %s",
			name, name, f.Path)
	}
	return pair, nil
}

func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than the limit of %s", path, text.Bytes(maxFileSize))
	}
	return text.Decode(data)
}
