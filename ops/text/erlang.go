package text

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/slice"
)

var (
	erlangString = regexp.MustCompile(`"(?:\\.|[^"\\])*"`)
	erlangAtom   = regexp.MustCompile(`\b[a-z][a-z0-9_]*\b`)
	// brokerMessage is a string that is the broker's own sentence, such as "NOT_FOUND - no exchange 'x'".
	brokerMessage = regexp.MustCompile(`^(?:[A-Z]+(?:_[A-Z]+)+ - |TLS client: |no (?:queue|exchange) '|access to )`)
	wholeString   = regexp.MustCompile(`^(?:<<)?"(?:\\.|[^"\\])*"(?:/utf8)?(?:>>)?$`)
)

var atomWords = map[string]string{
	"econnrefused": "the connection was refused", "econnreset": "the connection was reset",
	"nxdomain": "the host name does not resolve", "unknown_host": "the host name does not resolve",
	"etimedout": "the connection timed out", "timeout": "it timed out",
	"ehostunreach": "the host cannot be reached", "enetunreach": "the network cannot be reached",
	"not_allowed": "access to the vhost was refused", "auth_failure": "the login was refused",
	"sasl_auth_failure": "the login was refused", "auth_failure_likely": "the login was probably refused",
	"socket_closed_unexpectedly": "the connection was closed", "heartbeat_timeout": "heartbeats were missed",
	"basic_cancel": "its queue was deleted or lost", "tls_alert": "the TLS handshake failed",
	"cacertfile": "its CA file cannot be read",
}

// ErlangReason words the term with which a broker's process stopped. Such a term can hold the process's
// settings with their passwords, so of its strings only the broker's own sentences are kept.
func ErlangReason(term string) string {
	unquote := func(s string) string {
		s = strings.NewReplacer(`\"`, `"`, `\n`, " ", `\\`, `\`).Replace(s[1 : len(s)-1])
		return Redact(strings.TrimSuffix(strings.Join(strings.Fields(s), " "), ". For details see the broker logfile."))
	}
	whole := wholeString.MatchString(strings.TrimSpace(term))
	for _, quoted := range erlangString.FindAllString(term, -1) {
		if said := unquote(quoted); whole || brokerMessage.MatchString(said) {
			return said
		}
	}
	bare, _, _ := strings.Cut(erlangString.ReplaceAllString(term, ""), `"`) // it may end within a string
	const most = 3
	var words []string
	for _, atom := range erlangAtom.FindAllString(bare, 4*most) {
		if said, known := atomWords[atom]; known {
			return said
		}
		if atom = strings.ReplaceAll(atom, "_", " "); !slices.Contains([]string{"shutdown", "error", "utf8"}, atom) {
			words = append(words, atom)
		}
	}
	return strings.Join(words[:min(len(words), most)], ": ")
}

// ErlangBinary writes bytes as numbers, so that no name is ever read as source text.
func ErlangBinary(s string) string {
	return "<<" + strings.Join(slice.Map([]byte(s), func(b byte) string { return strconv.Itoa(int(b)) }), ",") + ">>"
}
