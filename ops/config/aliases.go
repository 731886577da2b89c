package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"gopkg.in/ini.v1"
)

// alias is a section of ~/.rabbitmqadmin.conf, which is TOML for rabbitmqadmin v2 and INI for v1.
type alias struct {
	BaseURI    string `toml:"base_uri" ini:"base_uri"`
	Hostname   string `toml:"hostname" ini:"hostname"`
	Port       int    `toml:"port" ini:"port"`
	PathPrefix string `toml:"path_prefix" ini:"path_prefix"`
	Scheme     string `toml:"scheme" ini:"-"`
	TLS        bool   `toml:"tls" ini:"ssl"`
	Username   string `toml:"username" ini:"username"`
	Password   string `toml:"password" ini:"password"`
	CAFile     string `toml:"ca_certificate_bundle_path" ini:"ssl_ca_cert_file"`
	CertFile   string `toml:"client_certificate_file_path" ini:"ssl_cert_file"`
	KeyFile    string `toml:"client_private_key_file_path" ini:"ssl_key_file"`
}

func readAliases() (map[string]Context, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, nil // without a home there are no aliases
	}
	path := filepath.Join(home, ".rabbitmqadmin.conf")
	data, err := readText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("the aliases cannot be read: %w", err)
	}
	var aliases map[string]alias
	if toml.Unmarshal(data, &aliases) != nil {
		if aliases, err = parseINI(data); err != nil {
			// The parser's message quotes the line, which may be a password.
			return nil, fmt.Errorf("%s is neither the TOML of rabbitmqadmin v2 nor the INI of v1; check it with rabbitmqadmin",
				path)
		}
	}
	contexts := make(map[string]Context, len(aliases))
	for name, a := range aliases {
		contexts[name] = Context{
			URL: a.url(), User: a.Username, Password: a.Password, CAFile: a.CAFile, CertFile: a.CertFile, KeyFile: a.KeyFile,
		}
	}
	return contexts, nil
}

var tomlOnly = []string{
	"tls", "scheme", "ca_certificate_bundle_path", "client_certificate_file_path", "client_private_key_file_path",
}

func parseINI(data []byte) (map[string]alias, error) {
	options := ini.LoadOptions{IgnoreInlineComment: true, IgnoreContinuation: true, InsensitiveKeys: true}
	file, err := ini.LoadSources(options, data)
	if err != nil {
		return nil, err
	}
	aliases := map[string]alias{}
	for _, section := range file.Sections() {
		// A broken v2 file often passes for INI, and would then lose its TLS and send the password in clear.
		if slices.ContainsFunc(tomlOnly, section.HasKey) || strings.Contains(section.Name(), "]") {
			return nil, errors.New("it is broken TOML")
		}
		var a alias
		if err := section.StrictMapTo(&a); err != nil {
			return nil, err
		}
		if section.Name() != ini.DefaultSection {
			aliases[section.Name()] = a
		}
	}
	return aliases, nil
}

func (a alias) url() string {
	if a.BaseURI != "" {
		return a.BaseURI
	}
	scheme, port := "http", 15672
	if a.TLS || a.Scheme == "https" {
		scheme, port = "https", 15671
	}
	host := net.JoinHostPort(cmp.Or(a.Hostname, "localhost"), strconv.Itoa(cmp.Or(a.Port, port)))
	return scheme + "://" + host + "/" + strings.TrimPrefix(a.PathPrefix, "/")
}
