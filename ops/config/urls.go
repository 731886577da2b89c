package config

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/text"
)

// listComma is a comma before another URL; any other comma may be part of a password.
var listComma = regexp.MustCompile(`,\s*([A-Za-z]+://)`)

func parseURLs(lists []string, plain, secure string) ([]*url.URL, error) {
	var urls []*url.URL
	for _, list := range lists {
		for raw := range strings.SplitSeq(listComma.ReplaceAllString(list, "\n$1"), "\n") {
			if raw = strings.Trim(raw, " \t\r,"); raw == "" {
				continue
			}
			u, err := parseURL(raw, plain, secure)
			if err != nil {
				return nil, err
			}
			urls = append(urls, u)
		}
	}
	return urls, nil
}

// parseURL never passes on the parser's message, which quotes the password.
func parseURL(raw, plain, secure string) (*url.URL, error) {
	u, err := url.Parse(raw)
	switch {
	case !IsURL(raw):
		return nil, fmt.Errorf("%q is not a URL; start it with %s:// or %s://",
			raw[strings.LastIndexByte(raw, '@')+1:], plain, secure)
	case err != nil, u.Hostname() == "", strings.Contains(u.Host, ","),
		strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") && u.User == nil:
		return nil, fmt.Errorf("%q is not a valid URL; write it as %s://user:password@host:port, "+
			"with any / ? # or %% in the password percent-encoded", hideCredentials(raw), plain)
	case !slices.Contains([]string{plain, secure}, u.Scheme):
		return nil, fmt.Errorf("%q has the wrong scheme; use %s:// or %s:// with that protocol's port",
			text.Redact(raw), plain, secure)
	}
	return u, nil
}

func hideCredentials(raw string) string {
	scheme, rest, _ := strings.Cut(raw, "://")
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		return scheme + "://***" + rest[at:]
	}
	return raw
}

// Shares reports whether the two have a management endpoint in common.
func (a Access) Shares(other Access) bool {
	return slices.ContainsFunc(a.URLs, func(u *url.URL) bool {
		return slices.ContainsFunc(other.URLs, func(o *url.URL) bool { return o.String() == u.String() })
	})
}
